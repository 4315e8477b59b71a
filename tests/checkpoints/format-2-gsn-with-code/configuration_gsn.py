"""GSN's configuration."""

from typing import Any

from transformers import AutoConfig

from .backbones import backbone_kind, own_config, usable_positions
from .configuration_base import EMOTION, RESPONSE, ConversationConfig
from .errors import InputError

TURN_ENCODERS = ("graph", "hred", "none")
SCRATCH_TURN_LENGTH = 64
PRETRAINED_TURN_LENGTH = 256


class GSNConfig(ConversationConfig):
    """Configures a word-level encoder, a turn-level encoder and, for replies, a decoder. The sizes are the paper's.

    Args:
        word_config: A pretrained word-level encoder's whole config, or None for the paper's BiLSTM.
        vocab_size: The tokenizer's size. A pretrained encoder brings its own.
        embedding_size: The width of the decoder's word embeddings, which a BiLSTM shares.
        encoder_size: The BiLSTM's width per direction.
        encoder_layers: The BiLSTM's depth.
        max_turn_length: Tokens of a turn, of which the last are kept: by default 64, or 256 if pretrained.
        turn_encoder: "graph" is GSN; "hred" runs a GRU over the turns in time order; "none" is Seq2seq.
        graph_iterations: The graph's iterations in each direction.
        backward_flow: Whether replies first send to their parents, and later turns to their speaker's earlier ones.
        speaker_flow: Whether turns of one speaker are linked.
        speaker_window: How many of its speaker's earlier turns a turn is linked to.
        alpha: The squashing gate's floor.
        speaker_embeddings: Adds to each turn a vector for its speaker, numbered from the one who replies.
        max_context_turns: The turns that a reply is written from.
        decoder_size: The decoder's width.
        decoder_layers: The decoder's depth.
        max_reply_length: Tokens of a reply.
        decoder_start_token_id: The token before a reply's first.
        lowercase: Whether a reply model's text is put in lower case, with no space before punctuation.
        dropout: On the BiLSTM's and the decoder's inputs and outputs, and before the classifier.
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
    vocab_size: int = 30_000
    embedding_size: int = 300
    encoder_size: int = 300
    encoder_layers: int = 2
    max_turn_length: int = 0
    turn_encoder: str = "graph"
    graph_iterations: int = 3
    backward_flow: bool = True
    speaker_flow: bool = True
    speaker_window: int = 8
    alpha: float = 0.25
    speaker_embeddings: bool = False
    max_context_turns: int = 9
    decoder_size: int = 300
    decoder_layers: int = 2
    max_reply_length: int = 50
    decoder_start_token_id: int = 0
    lowercase: bool = False
    dropout: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.word_config is None:
            self.max_turn_length = self.max_turn_length or SCRATCH_TURN_LENGTH
        else:
            self.word_config = own_config(self.word_config)
            self.word_config.use_cache = False
            positions = usable_positions(self.word_config)
            self.vocab_size = self.word_config.vocab_size
            self.max_turn_length = self.max_turn_length or min(PRETRAINED_TURN_LENGTH, positions)
            if self.max_turn_length > positions:
                raise InputError(f"max_turn_length is {self.max_turn_length}; the backbone has {positions} positions")
        if self.turn_encoder not in TURN_ENCODERS:
            raise InputError(f"turn_encoder is '{self.turn_encoder}'; use one of: {', '.join(TURN_ENCODERS)}")
        self.require_positive("embedding_size", "encoder_size", "encoder_layers", "graph_iterations", "speaker_window")
        self.require_positive("max_context_turns", "decoder_size", "decoder_layers", "max_reply_length")
        if self.max_turn_length < 2 or not 0 <= self.dropout < 1:
            raise InputError("max_turn_length must be 2 or more, and dropout at least 0 and under 1")
        self.reads_later_turns = self.conversation_task == EMOTION
        if self.reads_later_turns and (self.turn_encoder != "graph" or not self.backward_flow):
            raise InputError("the emotion classifier needs turn_encoder 'graph' with its backward flow")
        self.is_encoder_decoder = self.conversation_task == RESPONSE
        super().__post_init__(**kwargs)

    @property
    def hidden_size(self) -> int:
        return 2 * self.encoder_size if self.word_config is None else self.word_config.hidden_size

    @property
    def cls_last(self) -> bool:
        return self.word_config is not None and backbone_kind(self.word_config).cls_last
