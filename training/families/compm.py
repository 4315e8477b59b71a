"""How the trainer builds and feeds CoMPM."""

from dataclasses import dataclass
from typing import Any

from transformers import PreTrainedModel

from ...configuration_compm import CoMPMConfig
from ...modeling_compm import CoMPMForTurnClassification
from ...models.base.settings import setting
from ...processing_compm import CoMPMProcessor
from ..arguments import ModelArguments
from ..features import Feature
from ..model_flags import BackboneSettings, flags_of
from ..splits import Splits
from .family import Built, Family


@dataclass(frozen=True)
class CoMPMSettings(BackboneSettings):
    memory: str | None = setting(None, "The memory encoder is frozen (the default), trained, scratch or none.")
    memory_backbone: str | None = setting(None, "The memory encoder, if it differs from the backbone, or 'none'.")
    memory_encoder_layers: int | None = setting(None, "Keeps only this many of the memory encoder's layers.")
    freeze_embeddings: bool = setting(False, "Keeps the context encoder's token embeddings as they are.")


class CoMPMFamily(Family):
    config = CoMPMConfig
    flags = flags_of(CoMPMSettings, CoMPMConfig, groups=("emotions",))

    def build(self, arguments: ModelArguments, splits: Splits) -> Built:
        settings = {"backbone": CoMPMSettings.backbone, **arguments.settings}
        if settings.get("memory_backbone") == "none":  # to take back a recipe's
            del settings["memory_backbone"]
        frozen = settings.pop("freeze_embeddings", False)
        model = CoMPMForTurnClassification.from_backbones(**settings, labels=splits.labels)
        model.get_input_embeddings().requires_grad_(not frozen)
        return model, CoMPMProcessor.from_backbones(model.config)

    def recurrent_parts(self, model: Any) -> tuple[str, ...]:
        return ("speaker_memory",)

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        encoders, whole = [model.compm.context_encoder], ["classifier"]
        if model.compm.memory_encoder is not None:
            whole.append("speaker_memory")
            if arguments.settings.get("memory") == "scratch":
                whole.append("memory_encoder")
            elif not model.config.freeze_memory_encoder:
                encoders.append(model.compm.memory_encoder)
        return encoders, whole

    def features(self, model: Any) -> list[Feature]:
        encoder, inputs = model.compm.memory_encoder, ("memory_input_ids", "memory_attention_mask")
        if encoder is None or not model.config.freeze_memory_encoder:
            return []
        return [Feature("memory_vectors", encoder, model.compm.encode_memory, inputs, counted_by="memory_input_ids")]
