"""Text to rows of token ids, and rows to padded tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ...data.conversation import Conversation, as_label, plain_text
from ...errors import InputError
from .emoji_names import with_emoji_names

IGNORED_LABEL = -100


class RowBuilder:
    """A tokenizer together with the length and the CLS position of its encoder's rows."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, max_length: int, cls_last: bool, spell_emoji: bool) -> None:
        self.tokenizer: Any = tokenizer
        self.room = max_length - 1
        self.cls_last = cls_last
        self.spell_emoji = spell_emoji
        self.cls_id: int = self.tokenizer.cls_token_id
        self.sep_id: int = self.tokenizer.sep_token_id
        # What a window of turns opens with. A left-to-right model knows its own start of a text.
        starts = (tokenizer.bos_token_id, tokenizer.eos_token_id) if cls_last else ()
        self.opening_id: Any = next((start for start in starts if start is not None), self.cls_id)

    def pieces(self, texts: Sequence[str]) -> list[list[int]]:
        return text_pieces(self.tokenizer, list(map(with_emoji_names, texts)) if self.spell_emoji else texts)

    def row(self, pieces: list[int]) -> list[int]:
        """CLS and as many of the last pieces as fit."""
        kept = pieces[-self.room :]
        return [*kept, self.cls_id] if self.cls_last else [self.cls_id, *kept]

    def rows_alone(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.row(pieces) for pieces in self.pieces([text.strip() for text in texts])]


def text_pieces(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Each text's token ids. The settings never vary, or a fast tokenizer would fail under threads."""
    if not texts:
        return []
    plain = list(map(plain_text, texts))
    return tokenizer(
        plain, add_special_tokens=False, split_special_tokens=True, return_attention_mask=False, verbose=False
    )["input_ids"]


def padded_with_mask(rows: Sequence[Sequence[int]], tokenizer: Any) -> tuple[Tensor, Tensor]:
    return padded(rows, tokenizer.pad_token_id), length_mask(list(map(len, rows)))


def padded(rows: Sequence[Sequence[int]], filler: int) -> Tensor:
    array = np.full((len(rows), max(map(len, rows), default=0)), filler, dtype=np.int64)
    for index, row in enumerate(rows):
        array[index, : len(row)] = row
    return torch.from_numpy(array)


def length_mask(lengths: Sequence[int]) -> Tensor:
    return torch.arange(max(lengths, default=0)) < torch.tensor(lengths, dtype=torch.long)[:, None]


def numbered(speakers: Sequence[str]) -> list[int]:
    """Each speaker's number, by first appearance."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(speaker, len(numbers)) for speaker in speakers]


def label_ids(conversation: Conversation, label2id: Mapping[str, int]) -> list[int]:
    """Each turn's class. A label is a name or, unless a class has that name, its number; -100 and -1 are none."""
    numbers = {str(index): index for index in label2id.values()} | dict.fromkeys((None, "-100", "-1"), IGNORED_LABEL)
    known = numbers | {as_label(name): index for name, index in label2id.items()}
    labels = [as_label(turn.label) for turn in conversation.turns]
    if unknown := [label for label in labels if label not in known]:
        raise InputError(f"the label '{unknown[0]}' is not one of: {', '.join(label2id)}")
    return [known[label] for label in labels]
