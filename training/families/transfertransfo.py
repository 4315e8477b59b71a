"""How the trainer builds TransferTransfo."""

from typing import Any

from transformers import PreTrainedModel

from ...models.transfertransfo.configuration_transfertransfo import TransferTransfoConfig
from ...models.transfertransfo.modeling_transfertransfo import TransferTransfoDoubleHeadsModel
from ...models.transfertransfo.processing_transfertransfo import TransferTransfoProcessor
from ..arguments import ModelArguments
from ..model_flags import LanguageModelSettings, flags_of
from ..splits import Splits
from .family import Built, Family


class TransferTransfoFamily(Family):
    config = TransferTransfoConfig
    flags = flags_of(LanguageModelSettings, TransferTransfoConfig)

    def build(self, arguments: ModelArguments, splits: Splits) -> Built:
        settings = {"backbone": LanguageModelSettings.backbone, **arguments.settings}
        model = TransferTransfoDoubleHeadsModel.from_backbones(**settings)
        return model, TransferTransfoProcessor.from_backbones(model.config)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        return [model.transfertransfo.language_model], list(self.head_parts(model))

    def learning_rate(self, arguments: ModelArguments) -> float:
        return 6.25e-5

    def head_parts(self, model: Any) -> tuple[str, ...]:
        return "choice_head", "marker_embeddings", "state_embeddings"
