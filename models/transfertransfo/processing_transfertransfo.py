"""Turns conversations and candidate replies into TransferTransfo's tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch
from transformers import AutoTokenizer, BatchFeature, PreTrainedTokenizerBase

from ...data.exchanges import Exchange, model_text, next_exchanges
from ...errors import InputError
from ..base.processing_base import Encoded, ReplyProcessor, check_tensor_type, check_vocabulary
from ..base.token_rows import (
    IGNORED_LABEL,
    length_mask,
    padded,
    text_pieces,
)
from .configuration_transfertransfo import (
    DEFAULT_MAX_LENGTH,
    DEFAULT_REPLY_LENGTH,
    MARKERS,
    REPLY_MARKERS,
    TransferTransfoConfig,
)
from .layout_transfertransfo import Layout, Tokens


@dataclass(eq=False, repr=False)
class TransferTransfoProcessor(ReplyProcessor):
    """Builds prompts, padded on the left, or rows of a context and its candidates, padded on the right.

    | Tensor | Shape | Holds |
    |---|---|---|
    | `input_ids`, `attention_mask`, `position_ids` | rows, tokens | persona, history and candidates |
    | `token_type_ids` | rows, tokens | the dialogue state: 0 persona, 1 the replier, 2 anyone else |
    | `candidate_ids` (candidates) | rows, tokens | the token's candidate, counted from 1 through the batch; 0 if none |
    | `context_lengths` (candidates) | rows, tokens | how much of its row's context a candidate's token sees |
    | `labels` (candidates) | rows, tokens | the tokens whose likelihood counts; -100 elsewhere |
    | `candidate_mask` (candidates) | replies, candidates | False past a reply's last candidate |
    """

    tokenizer: PreTrainedTokenizerBase
    max_context_length: int = DEFAULT_MAX_LENGTH
    max_context_turns: int = TransferTransfoConfig.max_context_turns
    max_reply_length: int = DEFAULT_REPLY_LENGTH
    lowercase: bool = TransferTransfoConfig.lowercase
    max_row_length: int = 0
    shares_persona_positions: bool = True

    def __post_init__(self) -> None:
        super().__init__(self.tokenizer)
        text_pieces(self.tokenizer, [""])  # settles the tokenizer's settings, before any thread shares it

    @classmethod
    def from_backbones(cls, config: TransferTransfoConfig) -> "TransferTransfoProcessor":
        """The processor for a model that its own `from_backbones` has just started."""
        tokenizer = AutoTokenizer.from_pretrained(config.backbone_config.name_or_path)
        if tokenizer.add_tokens(list(MARKERS), special_tokens=True) != len(MARKERS):
            raise InputError(f"the backbone's tokenizer already has one of {', '.join(MARKERS)}; use another backbone")
        return cls(tokenizer, **cls.settings_from(config))

    def __call__(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        conversations: Any,
        return_tensors: str = "pt",
        *,
        speaker: str | None = None,
        reply_to: int | None = None,
        persona: str | Sequence[str] | None = None,
    ) -> BatchFeature:
        """The prompt, for `generate`, of the next turn of one conversation or of each in a list."""
        check_tensor_type(return_tensors)
        return self.prompts(next_exchanges(conversations, speaker, reply_to, persona)[0])

    def check_tokenizers(self, config: TransferTransfoConfig) -> None:
        check_vocabulary(self.tokenizer, config.vocab_size)
        if self._markers() != {marker: config.marker_id(marker) for marker in MARKERS}:
            raise InputError("the checkpoint is damaged: its tokenizer's markers are not the model's")

    def prompts(self, exchanges: Sequence[Exchange]) -> BatchFeature:
        rows = list(map(self._layout().prompt, exchanges))
        # Padding is masked, but the n-gram filter reads it.
        fillers = {"input_ids": self._markers()["<cls>"], "position_ids": 0, "token_type_ids": 0}
        batch = {name: padded([vars(row)[name][::-1] for row in rows], fill).flip(1) for name, fill in fillers.items()}
        batch["attention_mask"] = length_mask(list(map(len, rows))).flip(1).long()
        return BatchFeature(batch)

    def encode_replies(
        self, exchanges: Sequence[Exchange], candidates: Sequence[Sequence[str]], likelihoods: int | None = None
    ) -> Encoded:
        limits = (self.max_reply_length, self.max_row_length)
        rows = self._layout().candidate_rows(exchanges, candidates, likelihoods, *limits)
        return {"rows": rows, "candidate_counts": list(map(len, candidates))}

    def collate(self, encoded: Sequence[Mapping[str, Any]]) -> BatchFeature:
        """Pads the results of `encode_replies` into one batch."""
        rows: list[Tokens] = []
        offsets: list[int] = []
        counts: list[int] = []
        for part in encoded:
            rows += part["rows"]
            offsets += [sum(counts)] * len(part["rows"])
            counts += part["candidate_counts"]
        batch = {
            name: padded([vars(row)[name] for row in rows], IGNORED_LABEL if name == "labels" else 0)
            for name in vars(Tokens())
        }
        batch["candidate_ids"] += (batch["candidate_ids"] > 0) * torch.tensor(offsets)[:, None]
        return BatchFeature(
            {**batch, "attention_mask": length_mask(list(map(len, rows))), "candidate_mask": length_mask(counts)}
        )

    def _markers(self) -> dict[str, int]:
        ids: Any = self.tokenizer.convert_tokens_to_ids(list(MARKERS))
        return dict(zip(MARKERS, ids, strict=True))

    def _layout(self) -> Layout:
        @cache
        def pieces(text: str) -> list[int]:
            # With a space in front, a turn's first word has the pieces that it has anywhere else.
            return text_pieces(self.tokenizer, [f" {model_text(text, self.lowercase)}"])[0]

        room = self.max_context_length - self.max_reply_length - REPLY_MARKERS
        return Layout(
            lambda texts: list(map(pieces, texts)),
            self._markers(),
            room,
            self.max_context_turns,
            self.shares_persona_positions,
        )
