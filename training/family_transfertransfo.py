"""How the trainer builds TransferTransfo."""

from typing import Any

from transformers import PreTrainedModel

from ..configuration_transfertransfo import TransferTransfoConfig
from ..modeling_transfertransfo import TransferTransfoDoubleHeadsModel
from ..processing_transfertransfo import TransferTransfoProcessor
from .family import Family
from .flags import ModelArguments
from .splits import Splits

DEFAULT_BACKBONE = "openai-community/gpt2"

_FLAGS = (
    *("backbone", "dropout", "attention_dropout"),
    *("max_context_length", "max_context_turns", "max_reply_length", "lowercase"),
)


class TransferTransfoFamily(Family):
    config = TransferTransfoConfig

    def build(self, arguments: ModelArguments, splits: Splits) -> tuple[Any, Any]:
        settings = {"backbone": DEFAULT_BACKBONE, **arguments.shaping_among(_FLAGS)}
        model = TransferTransfoDoubleHeadsModel.from_backbones(**settings)
        return model, TransferTransfoProcessor.from_backbones(model.config)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        return [model.transfertransfo.language_model], list(self.head_parts(model))

    def learning_rate(self, arguments: ModelArguments) -> float:
        return 6.25e-5

    def head_parts(self, model: Any) -> tuple[str, ...]:
        return "choice_head", "marker_embeddings", "state_embeddings"
