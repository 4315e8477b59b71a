"""GSN's configuration."""

import math
from typing import Any

from transformers import AutoConfig

from ...errors import InputError
from ..base.configuration_base import EMOTION, RESPONSE, ConversationConfig
from ..base.settings import setting
from ..encoders.backbones import backbone_kind, own_config, usable_positions
from .encoder_decoders import is_encoder_decoder

TURN_ENCODERS = ("graph", "hred", "none")
SCRATCH_TURN_LENGTH = 64
PRETRAINED_TURN_LENGTH = 256


class GSNConfig(ConversationConfig):
    """Configures a word-level encoder, a turn-level encoder and, for replies, a decoder. The sizes are the paper's.

    A `setting` below carries its own description. The other fields:

    Args:
        word_config: The whole config of a pretrained encoder or encoder-decoder, or None for the paper's BiLSTM.
        alpha: The squashing gate's floor.
        decoder_start_token_id: The token before a reply's first.
    """

    model_type = "gsn"
    sub_configs = {"word_config": AutoConfig}  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
    shared_classes = {
        "AutoConfig": "configuration_gsn.GSNConfig",
        "AutoModel": "modeling_gsn.GSNModel",
        "AutoProcessor": "processing_gsn.GSNProcessor",
    }
    task_classes = {
        EMOTION: ("AutoModelForSequenceClassification", "modeling_gsn.GSNForTurnClassification"),
        RESPONSE: ("AutoModelForSeq2SeqLM", "modeling_gsn.GSNForResponseGeneration"),
    }
    reads_reply_links = True

    word_config: Any = None
    vocab_size: int = setting(
        30_000, "The most tokens of a BiLSTM's new tokenizer. A backbone brings its own.", "bilstm"
    )
    embedding_size: int = setting(300, "The width of the GRU decoder's word embeddings, which a BiLSTM shares.", "gru")
    encoder_size: int = setting(300, "The BiLSTM's width per direction.", "bilstm")
    encoder_layers: int = setting(2, "The BiLSTM's depth.", "bilstm")
    max_turn_length: int = setting(0, "The last tokens of a turn that are read. 0 is 64, or 256 with an encoder alone.")
    turn_encoder: str = setting(
        "graph", "graph is GSN, hred a GRU over the turns in time order, none Seq2seq.", "replies"
    )
    graph_iterations: int = setting(3, "The graph's iterations in each direction.")
    backward_flow: bool = setting(
        True, "Later turns first send to the earlier ones that they are linked to.", "replies"
    )
    speaker_flow: bool = setting(True, "Links the turns of one speaker.")
    speaker_window: int = setting(8, "How many of its speaker's earlier turns a turn is linked to.")
    alpha: float = 0.25
    speaker_embeddings: bool = setting(
        False, "Adds to each turn a vector for its speaker, numbered from the replier.", "replies"
    )
    max_context_turns: int = setting(9, "The turns that a reply is written from.", "replies")
    decoder_size: int = setting(300, "The GRU decoder's width.", "gru")
    decoder_layers: int = setting(2, "The GRU decoder's depth.", "gru")
    max_reply_length: int = setting(50, "The most tokens of a reply.", "replies")
    decoder_start_token_id: int = 0
    lowercase: bool = setting(False, "Puts text in lower case, with no space before punctuation.", "replies")
    dropout: float = setting(
        0.0,
        "Dropout around the BiLSTM and the GRU decoder, and before the classifier. Replaces BART's or T5's.",
    )

    def __post_init__(self, **kwargs: Any) -> None:
        if self.word_config is None:
            self.max_turn_length = self.max_turn_length or SCRATCH_TURN_LENGTH
        else:
            self.word_config = own_config(self.word_config)
            self.word_config.use_cache = False
            self.vocab_size = self.word_config.vocab_size
            self._fit_lengths_to_backbone()
        if self.turn_encoder not in TURN_ENCODERS:
            raise InputError(f"turn_encoder is '{self.turn_encoder}'; use one of: {', '.join(TURN_ENCODERS)}")
        self.require_positive("embedding_size", "encoder_size", "encoder_layers", "graph_iterations", "speaker_window")
        self.require_positive("max_context_turns", "decoder_size", "decoder_layers", "max_reply_length")
        shortest = 3 if self.has_pretrained_decoder else 2
        if self.max_turn_length < shortest or not 0 <= self.dropout < 1:
            raise InputError(f"max_turn_length must be {shortest} or more, and dropout at least 0 and under 1")
        self.reads_later_turns = self.conversation_task == EMOTION
        if self.reads_later_turns and (self.turn_encoder != "graph" or not self.backward_flow):
            raise InputError("the emotion classifier needs turn_encoder 'graph' with its backward flow")
        self.is_encoder_decoder = self.conversation_task == RESPONSE
        super().__post_init__(**kwargs)

    def _fit_lengths_to_backbone(self) -> None:
        if self.has_pretrained_decoder:
            positions = getattr(self.word_config, "max_position_embeddings", math.inf)  # T5's are relative
            usual = SCRATCH_TURN_LENGTH  # the decoder attends to all the turns' words at once
            if self.max_reply_length + 2 > positions:
                raise InputError(f"max_reply_length is {self.max_reply_length}; the backbone allows {positions - 2}")
        else:
            positions, usual = usable_positions(self.word_config), PRETRAINED_TURN_LENGTH
        self.max_turn_length = self.max_turn_length or int(min(usual, positions))
        if self.max_turn_length > positions:
            raise InputError(f"max_turn_length is {self.max_turn_length}; the backbone has {positions} positions")

    @property
    def has_pretrained_decoder(self) -> bool:
        return self.conversation_task == RESPONSE and is_encoder_decoder(self.word_config)

    @property
    def place_count(self) -> int:
        """The places that a context turn can have: the answered turn's own, and those before and after it."""
        return 2 * self.max_context_turns - 1

    @property
    def hidden_size(self) -> int:
        return 2 * self.encoder_size if self.word_config is None else self.word_config.hidden_size

    @property
    def cls_last(self) -> bool:
        if self.word_config is None or self.has_pretrained_decoder:
            return False
        return backbone_kind(self.word_config).cls_last

    def processor_setting(self, name: str) -> Any:
        answered_turn_alone = name == "max_context_turns" and self.turn_encoder == "none"  # Seq2seq
        return 1 if answered_turn_alone else super().processor_setting(name)
