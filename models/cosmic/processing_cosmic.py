"""Turns conversations into the rows of COSMIC's two encoders."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoTokenizer, BatchFeature, PreTrainedTokenizerBase

from ...data.conversation import Conversation, sentences_of
from ..base.processing_base import EmotionProcessor, Encoded, check_vocabulary, joined_features
from ..base.token_rows import (
    IGNORED_LABEL,
    RowBuilder,
    label_ids,
    length_mask,
    numbered,
    padded,
    padded_with_mask,
    text_pieces,
)
from ..encoders.backbones import load_tokenizer
from .configuration_cosmic import DEFAULT_TURN_LENGTH, CosmicConfig


@dataclass(eq=False, repr=False)
class CosmicProcessor(EmotionProcessor):
    """Builds a batch of conversations. Rows are padded on the right.

    | Tensor | Shape | Holds |
    |---|---|---|
    | `speaker_ids` | conversations, turns | speakers by first appearance; -1 past the end |
    | `input_ids`, `attention_mask` | rows, tokens | a row per turn |
    | `sentence_ids`, `sentence_mask` (with COMET) | sentences, tokens | the turns' sentences, in order |
    | `sentence_counts` (with COMET) | rows | how many each turn has |
    | `labels` | conversations, turns | with `label2id` only; -100 where unlabelled |
    """

    tokenizer: PreTrainedTokenizerBase
    comet_tokenizer: PreTrainedTokenizerBase = None  # pyright: ignore[reportAssignmentType]
    max_turn_length: int = DEFAULT_TURN_LENGTH
    cls_last: bool = False
    closes_turns: bool = CosmicConfig.closes_turns
    use_comet: bool = False
    max_sentence_length: int = CosmicConfig.max_sentence_length
    max_sentences: int = CosmicConfig.max_sentences
    spell_emoji: bool = False

    def __post_init__(self) -> None:
        # Saving needs both attributes, and fails if they are one object.
        second = copy.deepcopy(self.tokenizer) if self.comet_tokenizer is None else self.comet_tokenizer
        super().__init__(self.tokenizer, second)
        self.encode_texts([""])  # settles the tokenizers' settings, before any thread shares them

    @classmethod
    def from_backbones(
        cls, config: CosmicConfig, tokenizer: PreTrainedTokenizerBase | None = None
    ) -> "CosmicProcessor":
        """The processor for a model that has just been started. `tokenizer` replaces the backbone's own."""
        tokenizers = [load_tokenizer(config.utterance_config) if tokenizer is None else tokenizer]
        if config.use_comet:
            tokenizers.append(AutoTokenizer.from_pretrained(config.comet_config.name_or_path))
        return cls(*tokenizers, **cls.settings_from(config))  # pyright: ignore[reportArgumentType]

    def check_tokenizers(self, config: CosmicConfig) -> None:
        check_vocabulary(self.tokenizer, config.utterance_config.vocab_size)
        if config.comet_config is not None:
            check_vocabulary(self.comet_tokenizer, config.comet_config.vocab_size)

    def encode(self, conversation: Conversation, label2id: Mapping[str, int] | None = None) -> Encoded:
        """One conversation as lists of integers: a dataset row for `collate`."""
        encoded = self.encode_texts([turn.text for turn in conversation.turns])
        encoded["speaker_ids"] = numbered([turn.speaker for turn in conversation.turns])
        if label2id is not None:
            encoded["labels"] = label_ids(conversation, label2id)
        return encoded

    def encode_texts(self, texts: Sequence[str]) -> dict[str, Any]:
        """What the encoders read, which is each turn alone."""
        builder = RowBuilder(self.tokenizer, self.max_turn_length - self.closes_turns, self.cls_last, self.spell_emoji)
        ending = [builder.sep_id] if self.closes_turns else []
        encoded: dict[str, Any] = {"input_ids": [row + ending for row in builder.rows_alone(texts)]}
        if self.use_comet:
            turns = [sentences_of(text)[-self.max_sentences :] or [""] for text in texts]
            pieces = text_pieces(self.comet_tokenizer, [sentence for turn in turns for sentence in turn])
            encoded["sentence_ids"] = [sentence[: self.max_sentence_length] for sentence in pieces]
            encoded["sentence_counts"] = list(map(len, turns))
        return encoded

    def collate(self, encoded: Sequence[Mapping[str, Any]]) -> BatchFeature:
        """Pads the results of `encode` into one batch. A row may hold its `features` in place of its tokens."""
        batch: dict[str, Any] = {"speaker_ids": padded([chat["speaker_ids"] for chat in encoded], -1)}
        if encoded and "features" in encoded[0]:
            batch |= joined_features(encoded)
        else:
            batch |= self.collate_texts(encoded)
        if encoded and "labels" in encoded[0]:
            batch["labels"] = padded([chat["labels"] for chat in encoded], IGNORED_LABEL)
        return BatchFeature(batch)

    def collate_texts(self, encoded: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        def joined(name: str) -> list[Any]:
            return [row for chat in encoded for row in chat[name]]

        batch = {}
        batch["input_ids"], batch["attention_mask"] = padded_with_mask(joined("input_ids"), self.tokenizer)
        if self.use_comet:
            sentences = joined("sentence_ids")
            batch["sentence_ids"], batch["sentence_mask"] = padded(sentences, 0), length_mask(list(map(len, sentences)))
            batch["sentence_counts"] = torch.tensor(joined("sentence_counts"), dtype=torch.long)
        return batch
