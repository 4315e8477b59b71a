"""COSMIC's configuration."""

from typing import Any

from transformers import AutoConfig

from ...data.relations import RELATIONS
from ...errors import InputError
from ..base.configuration_base import EMOTION, ConversationConfig
from ..base.settings import setting
from ..encoders.backbones import backbone_kind, own_config, usable_positions
from .comet import check_comet_type

DEFAULT_TURN_LENGTH = 256


class CosmicConfig(ConversationConfig):
    """Configures a frozen utterance encoder, a frozen COMET and the recurrence over their vectors.

    A `setting` below carries its own description. The other fields:

    Args:
        utterance_config: The utterance encoder's whole config.
        closes_turns: Whether a turn ends in the separator token, as it does for an ordinary text classifier.
        comet_config: COMET's whole config, or None for a model without commonsense.
        comet_prompts: Per relation, the tokens that follow a sentence.
        max_sentence_length: The tokens that COMET reads of a sentence, from its start.
        max_sentences: The sentences that COMET reads of a turn, from its end.
        attention_window: How many earlier context states a turn attends to.
    """

    model_type = "cosmic"
    sub_configs = {"utterance_config": AutoConfig, "comet_config": AutoConfig}  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
    shared_classes = {
        "AutoConfig": "configuration_cosmic.CosmicConfig",
        "AutoModel": "modeling_cosmic.CosmicModel",
        "AutoProcessor": "processing_cosmic.CosmicProcessor",
    }
    task_classes = {EMOTION: ("AutoModelForSequenceClassification", "modeling_cosmic.CosmicForTurnClassification")}

    utterance_config: Any = None
    max_turn_length: int = setting(0, "The last tokens of a turn that are read. 0 is 256, or the encoder's if fewer.")
    closes_turns: bool = True
    comet_config: Any = None
    comet_prompts: list[list[int]] | None = None
    max_sentence_length: int = 17
    max_sentences: int = 32
    utterance_size: int = setting(100, "The width to which the utterance vector is projected, and the head's.")
    state_size: int = setting(150, "The width of the context, internal, external and intent states.")
    emotion_size: int = setting(450, "The width of the emotion state.")
    attention_window: int = 256
    bidirectional: bool = setting(True, "A second recurrence reads backwards. Without it the model can stream.")
    residual: bool = setting(False, "The head adds the utterance vector.")
    dropout: float = setting(0.5, "Dropout in the head.")
    recurrent_dropout: float = setting(0.3, "Dropout on every state after each turn.")

    def __post_init__(self, **kwargs: Any) -> None:
        self.utterance_config = own_config(self.utterance_config or {"model_type": "roberta"})
        self.utterance_config.use_cache = False
        positions = usable_positions(self.utterance_config)
        self.max_turn_length = self.max_turn_length or min(DEFAULT_TURN_LENGTH, positions)
        if not 3 <= self.max_turn_length <= positions:
            raise InputError(f"max_turn_length is {self.max_turn_length}; use 3 to {positions}")
        if self.comet_config is not None:
            self.comet_config = own_config(self.comet_config)
            self.comet_config.use_cache = False
            check_comet_type(self.comet_config)
            if len(self.comet_prompts or ()) != len(RELATIONS):
                raise InputError(f"comet_prompts must hold the tokens of each of: {', '.join(RELATIONS)}")
        self.require_positive("max_sentence_length", "max_sentences", "attention_window")
        self.require_positive("utterance_size", "state_size", "emotion_size")
        if not (0 <= self.dropout < 1 and 0 <= self.recurrent_dropout < 1):
            raise InputError("dropout and recurrent_dropout must be at least 0 and under 1")
        self.reads_later_turns = self.bidirectional
        super().__post_init__(**kwargs)

    @property
    def hidden_size(self) -> int:
        return self.emotion_size * (2 if self.bidirectional else 1)

    @property
    def commonsense_size(self) -> int:
        return 0 if self.comet_config is None else self.comet_config.hidden_size

    @property
    def cls_last(self) -> bool:
        return backbone_kind(self.utterance_config).cls_last

    @property
    def use_comet(self) -> bool:
        return self.comet_config is not None
