"""CoMPM (Lee and Lee, 2022): a context encoder plus a memory of each speaker's own turns."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import AutoConfig, PreTrainedModel

from .backbones import build_encoder, hub_id, load_encoder, set_attention_dropout
from .configuration_base import label_fields
from .configuration_compm import CoMPMConfig
from .encoder_passes import encode_cls, encode_turn_means, is_sharded
from .errors import InputError
from .modeling_base import ConversationPreTrainedModel, TurnClassifierOutput, TurnEncoderOutput, placed, turn_loss
from .pipeline_emotion import ConversationEmotionPipeline
from .processing_compm import CoMPMProcessor
from .speaker_memory import SpeakerMemory
from .streaming_compm import CoMPMStreamState

MEMORY_KINDS = ("frozen", "trained", "scratch", "none")

Model = TypeVar("Model", bound="CoMPMPreTrainedModel")


class CoMPMPreTrainedModel(ConversationPreTrainedModel):
    config: CoMPMConfig  # pyright: ignore[reportIncompatibleVariableOverride]
    base_model_prefix = "compm"

    @classmethod
    def from_backbones(
        cls: type[Model],
        backbone: str,
        *,
        labels: Sequence[str] | None = None,
        context_mode: str = "one_pass",
        memory: str | None = None,
        memory_backbone: str | None = None,
        attention_dropout: float | None = None,
        **config_fields: Any,
    ) -> Model:
        """Starts an untrained model from pretrained encoders, named by Hub id or path.

        Args:
            backbone: The context encoder.
            labels: The classes, in order.
            context_mode: See `CoMPMConfig`.
            memory: The memory encoder is "frozen" (the default), "trained", or trained from "scratch";
                "none" leaves out the speaker memory, as "target_only" does.
            memory_backbone: The memory encoder, if it differs from `backbone`.
            attention_dropout: Replaces the backbones' own; 0 trains faster on a CPU.
            config_fields: Other fields of `CoMPMConfig`.
        """
        memory = memory or ("none" if context_mode == "target_only" else "frozen")
        if memory not in MEMORY_KINDS:
            raise InputError(f"memory is '{memory}'; use one of: {', '.join(MEMORY_KINDS)}")
        if memory == "none" and memory_backbone:
            raise InputError("memory_backbone is set, but this model has no speaker memory")
        context_config = memory_config = AutoConfig.from_pretrained(backbone)
        differ = memory_backbone is not None and memory_backbone != backbone
        if memory_backbone and differ:
            memory_config = AutoConfig.from_pretrained(memory_backbone)
        for encoder_config in (context_config, memory_config):
            set_attention_dropout(encoder_config, attention_dropout)
        config = CoMPMConfig(
            backbone=hub_id(backbone),
            context_config=context_config,
            memory_config=None if memory == "none" else memory_config,
            context_mode=context_mode,
            freeze_memory_encoder=memory == "frozen",
            **{"project_memory": differ, **config_fields, **label_fields(labels)},
        )
        context_encoder = load_encoder(config.context_config)
        config.context_config = context_encoder.config
        memory_encoder = None
        if config.memory_config is not None:
            memory_encoder = load_encoder(config.memory_config, pretrained=memory != "scratch")
            config.memory_config = memory_encoder.config
        return cls(config, context_encoder, memory_encoder).eval()

    def shipped_classes(self) -> tuple[type, ...]:
        return CoMPMModel, CoMPMProcessor, ConversationEmotionPipeline


class CoMPMModel(CoMPMPreTrainedModel):
    """One vector per turn: its context vector plus its speaker's memory."""

    _keys_to_ignore_on_load_unexpected = [r"^classifier\."]

    def __init__(
        self,
        config: CoMPMConfig,
        context_encoder: PreTrainedModel | None = None,
        memory_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        # `from_pretrained(path, context_mode=...)` changes fields after the config has checked them.
        config.prepare_backbones()
        self.context_encoder = context_encoder or build_encoder(config.context_config)
        self.memory_encoder = self.speaker_memory = None
        if config.memory_config is not None:
            self.memory_encoder = memory_encoder or build_encoder(config.memory_config)
            self.memory_encoder.requires_grad_(not config.freeze_memory_encoder)
            self.speaker_memory = SpeakerMemory(config)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.context_encoder.get_input_embeddings()

    def train(self, mode: bool = True) -> "CoMPMModel":
        super().train(mode)
        if self.memory_encoder is not None and self.config.freeze_memory_encoder:
            # `from_pretrained` ends here too, with every weight trainable again.
            self.memory_encoder.eval().requires_grad_(False)
        return self

    def encode_memory(self, memory_input_ids: Tensor, memory_attention_mask: Tensor) -> Tensor:
        """The memory encoder's vector for each row. If it is frozen, keep these and pass them as `memory_vectors`."""
        assert self.memory_encoder is not None
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.config.freeze_memory_encoder):
            if not len(memory_input_ids) and (self.training or is_sharded(self.memory_encoder)):
                # Other processes wait for this encoder's gradients, so it runs even with nothing to read.
                placeholder = memory_input_ids.new_ones(1, 1)
                return encode_cls(self.memory_encoder, placeholder, placeholder)[:0]
            return encode_cls(self.memory_encoder, memory_input_ids, memory_attention_mask)

    def forward(
        self,
        speaker_ids: Tensor,
        input_ids: Tensor,
        attention_mask: Tensor,
        turn_ids: Tensor | None = None,
        target_mask: Tensor | None = None,
        memory_input_ids: Tensor | None = None,
        memory_attention_mask: Tensor | None = None,
        memory_vectors: Tensor | None = None,
    ) -> TurnEncoderOutput:
        """Takes the tensors that `CoMPMProcessor` builds and describes."""
        if (turn_ids is not None) != (self.config.context_mode == "one_pass"):
            raise ValueError(f"the processor's context_mode is not the model's ('{self.config.context_mode}')")
        if turn_ids is not None and target_mask is not None:
            turns = encode_turn_means(
                self.context_encoder, input_ids, attention_mask, turn_ids, target_mask, self.config.turn_decay
            )
        else:
            turns = encode_cls(self.context_encoder, input_ids, attention_mask)
        if self.speaker_memory is not None:
            if memory_vectors is None:
                if memory_input_ids is None or memory_attention_mask is None:
                    raise ValueError("this model has a speaker memory, but the processor built no memory_input_ids")
                memory_vectors = self.encode_memory(memory_input_ids, memory_attention_mask)
            turns = turns + self.speaker_memory(memory_vectors.to(turns.dtype), speaker_ids)
        return TurnEncoderOutput(last_hidden_state=placed(turns, speaker_ids >= 0))


class CoMPMForTurnClassification(CoMPMPreTrainedModel):
    """CoMPM with a linear head that labels every turn."""

    accepts_loss_kwargs = True

    def __init__(
        self,
        config: CoMPMConfig,
        context_encoder: PreTrainedModel | None = None,
        memory_encoder: PreTrainedModel | None = None,
    ) -> None:
        super().__init__(config)
        self.compm = CoMPMModel(config, context_encoder, memory_encoder)
        self.classifier = nn.Linear(config.hidden_size, len(config.id2label or ()))
        self.post_init()

    def classify(self, states: Tensor) -> Tensor:
        return self.classifier(states) / self.config.calibration_temperature

    def start_stream(self, processor: CoMPMProcessor) -> CoMPMStreamState:
        return CoMPMStreamState(self, processor)

    def forward(
        self,
        speaker_ids: Tensor,
        input_ids: Tensor,
        attention_mask: Tensor,
        turn_ids: Tensor | None = None,
        target_mask: Tensor | None = None,
        memory_input_ids: Tensor | None = None,
        memory_attention_mask: Tensor | None = None,
        memory_vectors: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
    ) -> TurnClassifierOutput:
        """`labels` is (conversations, turns), -100 where unlabelled. `num_items_in_batch` counts a whole step's."""
        states = self.compm(
            speaker_ids,
            input_ids,
            attention_mask,
            turn_ids,
            target_mask,
            memory_input_ids,
            memory_attention_mask,
            memory_vectors,
        ).last_hidden_state
        logits = self.classify(states)
        loss = None if labels is None else turn_loss(logits, labels, num_items_in_batch)
        return TurnClassifierOutput(loss=loss, logits=logits)
