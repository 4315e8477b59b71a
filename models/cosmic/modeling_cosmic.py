"""COSMIC (Ghosal et al., 2020): recurrent states of each participant, fed with commonsense about every turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedModel
from transformers.utils import ModelOutput

from ...data.relations import RELATIONS
from ..base.configuration_base import label_fields
from ..base.modeling_base import (
    ConversationPreTrainedModel,
    TurnClassifier,
    TurnClassifierOutput,
    pad_by_mask,
    turn_loss,
)
from ..encoders.backbones import backbone_kind, build_encoder, hub_id, load_encoder
from ..encoders.encoder_passes import encode_cls
from .comet import commonsense_vectors, load_comet
from .configuration_cosmic import CosmicConfig
from .cosmic_recurrence import CosmicRecurrence
from .processing_cosmic import CosmicProcessor
from .streaming_cosmic import CosmicStreamState

UTTERANCE_LAYERS = 4

Model = TypeVar("Model", bound="CosmicPreTrainedModel")


@dataclass
class CosmicOutput(ModelOutput):
    """Both are (conversations, turns, width), and zero past a conversation's end.

    Attributes:
        last_hidden_state: The emotion state of each direction, joined.
        utterance_states: The projected utterance vectors.
    """

    last_hidden_state: Tensor | None = None
    utterance_states: Tensor | None = None


class CosmicPreTrainedModel(ConversationPreTrainedModel):
    config: CosmicConfig
    processor_class = CosmicProcessor
    base_model_prefix = "cosmic"
    _supports_sdpa = False  # OpenAI GPT has none; the other encoders choose their own

    @classmethod
    def from_backbones(
        cls: type[Model],
        encoder: str | PreTrainedModel,
        *,
        comet: str | None,
        labels: Sequence[str] | None = None,
        **config_fields: Any,
    ) -> Model:
        """Starts an untrained recurrence on two encoders, which stay frozen.

        Args:
            encoder: The utterance encoder, best fine-tuned on single turns: a Hub id, a path or the encoder itself.
            comet: A COMET model's Hub id or path, or None for no commonsense.
            labels: The classes, in order.
            config_fields: Other fields of `CosmicConfig`.
        """
        if isinstance(encoder, str):
            config_fields.setdefault("backbone", hub_id(encoder))
            encoder = load_encoder(AutoConfig.from_pretrained(encoder))
        config_fields.setdefault("closes_turns", not backbone_kind(encoder.config).cls_last)
        comet_model, prompts = (None, None) if comet is None else load_comet(comet)
        config = CosmicConfig(
            utterance_config=encoder.config,
            comet_config=comet_model and comet_model.config,
            comet_prompts=prompts,
            **config_fields,
            **label_fields(labels),
        )
        encoder.config.use_cache = False
        model = cls(config, encoder, comet_model).eval()
        model.find_processor = partial(CosmicProcessor.from_backbones, config)
        return model


class CosmicModel(CosmicPreTrainedModel):
    """One vector per turn: its emotion state. Unless built `with_encoders`, it reads only their kept vectors."""

    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^classifier\."]

    def __init__(
        self,
        config: CosmicConfig,
        utterance_encoder: PreTrainedModel | None = None,
        comet: PreTrainedModel | None = None,
        with_encoders: bool = True,
    ) -> None:
        super().__init__(config)
        self.utterance_encoder: Any = None
        self.comet: Any = None
        if with_encoders:
            self.utterance_encoder = utterance_encoder or build_encoder(config.utterance_config)
            if config.use_comet:
                self.comet = comet or AutoModel.from_config(config.comet_config)
        self.projection = nn.Linear(config.utterance_config.hidden_size, config.utterance_size)
        self.onwards = CosmicRecurrence(config)
        self.backwards = CosmicRecurrence(config) if config.bidirectional else None
        self.dropout = nn.Dropout(config.recurrent_dropout)
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.utterance_encoder.get_input_embeddings()

    def train(self, mode: bool = True) -> "CosmicModel":
        super().train(mode)
        for encoder in (self.utterance_encoder, self.comet):
            if encoder is not None:
                encoder.eval().requires_grad_(False)  # `from_pretrained` ends here too
        return self

    @torch.no_grad()
    def encode_utterances(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Each turn's `utterance_vectors`: the mean of its CLS states in the last four layers."""
        return encode_cls(self.utterance_encoder, input_ids, attention_mask, UTTERANCE_LAYERS)

    @torch.no_grad()
    def encode_commonsense(self, sentence_ids: Tensor, sentence_mask: Tensor, sentence_counts: Tensor) -> Tensor:
        """Each turn's `commonsense_vectors`, the mean over its sentences: (turns, relations, hidden)."""
        vectors = commonsense_vectors(self.comet, sentence_ids, sentence_mask, self.config.comet_prompts or ())
        sums = vectors.new_zeros(len(sentence_counts), *vectors.shape[1:])
        return sums.index_add_(0, torch.repeat_interleave(sentence_counts), vectors) / sentence_counts[:, None, None]

    def turn_inputs(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        sentence_ids: Tensor | None = None,
        sentence_mask: Tensor | None = None,
        sentence_counts: Tensor | None = None,
        utterance_vectors: Tensor | None = None,
        commonsense_vectors: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """What the recurrence reads, from tokens or from the encoders' vectors if those were kept."""
        if utterance_vectors is None:
            if input_ids is None or attention_mask is None:
                raise ValueError("give input_ids with their attention_mask, or utterance_vectors")
            utterance_vectors = self.encode_utterances(input_ids, attention_mask)
        if self.config.comet_config is None:
            commonsense_vectors = utterance_vectors.new_zeros(len(utterance_vectors), len(RELATIONS), 0)
        elif commonsense_vectors is None:
            if sentence_ids is None or sentence_mask is None or sentence_counts is None:
                raise ValueError("this model has a COMET, but the processor built no sentence_ids")
            commonsense_vectors = self.encode_commonsense(sentence_ids, sentence_mask, sentence_counts)
        dtype = self.projection.weight.dtype
        # GPT-2's states have a few components in the hundreds, which would saturate the gates.
        return self.projection(utterance_vectors.to(dtype)).to(dtype), commonsense_vectors.to(dtype).asinh()

    def forward(self, speaker_ids: Tensor, **inputs: Tensor) -> CosmicOutput:
        """Takes the tensors that `CosmicProcessor` builds and describes, or the vectors that `turn_inputs` takes."""
        utterances, commonsense = self.turn_inputs(**inputs)
        # Rounding would build up over the turns, and these products are too small to gain from it.
        with torch.autocast(speaker_ids.device.type, enabled=False):
            emotions = self.onwards(utterances, commonsense, speaker_ids)
            if self.backwards is not None:
                emotions = torch.cat([emotions, self.backwards(utterances, commonsense, speaker_ids, True)], 1)
        is_turn = speaker_ids >= 0
        return CosmicOutput(pad_by_mask(self.dropout(emotions), is_turn), pad_by_mask(utterances, is_turn))


class CosmicForTurnClassification(CosmicPreTrainedModel, TurnClassifier):
    """COSMIC with its two-layer head."""

    def __init__(
        self,
        config: CosmicConfig,
        utterance_encoder: PreTrainedModel | None = None,
        comet: PreTrainedModel | None = None,
        with_encoders: bool = True,
    ) -> None:
        super().__init__(config)
        self.cosmic = CosmicModel(config, utterance_encoder, comet, with_encoders)
        self.head = nn.Linear(config.hidden_size, config.utterance_size)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(config.utterance_size, len(config.id2label or ()))
        self.post_init()

    def classify(self, emotions: Tensor, utterances: Tensor) -> Tensor:
        hidden = self.dropout(self.head(emotions).relu())
        if self.config.residual:
            hidden = hidden + utterances
        return self.classifier(hidden) / self.config.calibration_temperature

    def without_encoders(self) -> "CosmicForTurnClassification":
        """A copy of the parts that train, so that a run's checkpoints do not hold the frozen encoders."""
        trainable = type(self)(self.config, with_encoders=False)
        trainable.load_state_dict(self.state_dict(), strict=False)
        return trainable

    def start_stream(self, processor: CosmicProcessor, cache_dtype: torch.dtype) -> CosmicStreamState:
        return CosmicStreamState(self, processor)

    def forward(
        self,
        speaker_ids: Tensor,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **inputs: Tensor,
    ) -> TurnClassifierOutput:
        """`labels` is (conversations, turns), -100 where unlabelled. `num_items_in_batch` counts a whole step's."""
        output = self.cosmic(speaker_ids, **inputs)
        logits = self.classify(output.last_hidden_state, output.utterance_states)
        loss = None if labels is None else turn_loss(logits, labels, num_items_in_batch)
        return TurnClassifierOutput(loss=loss, logits=logits)
