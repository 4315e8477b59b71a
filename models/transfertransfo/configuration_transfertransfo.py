"""TransferTransfo's configuration."""

import sys
from typing import Any

from transformers import AutoConfig

from ...errors import InputError
from ..base.configuration_base import RESPONSE, ConversationConfig
from ..base.decoding import check_persona_focus
from ..base.settings import setting
from ..encoders.backbones import SHARES_CONTEXT, check_supported, own_config

# They follow the backbone's vocabulary in this order.
MARKERS = ("<bos>", "<eos>", "<speaker1>", "<speaker2>", "<cls>")
REPLY_MARKERS = 3  # the speaker, the end and the classification token
DEFAULT_MAX_LENGTH = 512
DEFAULT_REPLY_LENGTH = 64
MIN_CONTEXT_LENGTH = 16

# The tested decoders with rotary positions. Each takes a 4-D mask and keeps a cache.
LLAMA_SHAPED = ("llama", "qwen2", "qwen3")


class TransferTransfoConfig(ConversationConfig):
    """Configures a causal language model with dialogue states and two heads.

    A `setting` below carries its own description. The other fields:

    Args:
        backbone_config: The language model's whole config.
        first_marker_id: The size of the tokenizer's own vocabulary; by default the backbone's.
        lm_weight: The language-modelling loss's weight beside the classifier's 1.
        copies_persona: Whether the n-gram filter spares the persona. `from_backbones` turns it on.
    """

    model_type = "transfertransfo"
    sub_configs = {"backbone_config": AutoConfig}  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
    shared_classes = {
        "AutoConfig": "configuration_transfertransfo.TransferTransfoConfig",
        "AutoModel": "modeling_transfertransfo.TransferTransfoModel",
        "AutoProcessor": "processing_transfertransfo.TransferTransfoProcessor",
    }
    task_classes = {RESPONSE: ("AutoModelForCausalLM", "modeling_transfertransfo.TransferTransfoDoubleHeadsModel")}
    reads_persona = True
    reads_reply_links = True
    has_choice_head = True

    conversation_task: str = RESPONSE
    backbone_config: Any = None
    first_marker_id: int = 0
    max_context_length: int = setting(
        0, "Tokens of persona, history and reply together. 0 is 512, or the backbone's if fewer."
    )
    max_context_turns: int = setting(15, "The most turns of history.")
    max_reply_length: int = setting(0, "Tokens kept free for the reply. 0 is 64, or a quarter of the context if less.")
    lowercase: bool = setting(False, "Puts text in lower case, with no space before punctuation.")
    persona_focus: int = setting(0, "Answers a question from only this many persona sentences. 0 is all.")
    copies_persona: bool = False
    lm_weight: float = 2.0
    rerank_weight: float = setting(0.3, "The classifier's weight in re-ranking finished beams. 0 is no re-ranking.")

    def __post_init__(self, **kwargs: Any) -> None:
        backbone = self.backbone_config = own_config(self.backbone_config or {"model_type": "gpt2"})
        check_supported(backbone, (*SHARES_CONTEXT, *LLAMA_SHAPED))
        # The masks here would override a sliding window.
        positions = min(backbone.max_position_embeddings, getattr(backbone, "sliding_window", None) or sys.maxsize)
        self.first_marker_id = self.first_marker_id or backbone.vocab_size
        self.max_context_length = self.max_context_length or min(DEFAULT_MAX_LENGTH, positions)
        self.max_reply_length = self.max_reply_length or min(DEFAULT_REPLY_LENGTH, self.max_context_length // 4)
        shortest = self.max_reply_length + REPLY_MARKERS + MIN_CONTEXT_LENGTH
        if not shortest <= self.max_context_length <= positions:
            raise InputError(f"max_context_length is {self.max_context_length}; use {shortest} to {positions}")
        self.require_positive("max_context_turns", "max_reply_length")
        check_persona_focus(self.persona_focus)
        super().__post_init__(**kwargs)

    @property
    def hidden_size(self) -> int:
        return self.backbone_config.hidden_size

    @property
    def num_hidden_layers(self) -> int:
        return self.backbone_config.num_hidden_layers

    @property
    def vocab_size(self) -> int:
        return self.first_marker_id + len(MARKERS)

    @property
    def llama_shaped(self) -> bool:
        return self.backbone_config.model_type in LLAMA_SHAPED

    @property
    def shares_context(self) -> bool:
        return self.llama_shaped or SHARES_CONTEXT[self.backbone_config.model_type]

    @property
    def shares_persona_positions(self) -> bool:
        """Whether all persona sentences start at one position. Rotary attention would read them as interleaved."""
        return not self.llama_shaped

    @property
    def has_word_head(self) -> bool:
        """Whether the backbone predicts words with other weights than their embeddings."""
        return self.llama_shaped and not self.backbone_config.tie_word_embeddings

    @property
    def max_row_length(self) -> int:
        """Candidates share a row of up to this many tokens; at 0 each is a separate sequence."""
        if self.llama_shaped:
            return 2 * self.max_context_length  # a row's mask grows with the square of its length
        return self.backbone_config.max_position_embeddings if self.shares_context else 0

    def marker_id(self, marker: str) -> int:
        return self.first_marker_id + MARKERS.index(marker)
