"""Packs events and their inferences into rows, in which the inferences of an event share its tokens."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedConfig

from ...models.base.token_rows import IGNORED_LABEL, length_mask, padded, text_pieces
from ...models.encoders.attention_masks import shared_prefix_mask
from ...models.encoders.backbones import SHARES_CONTEXT
from .splits import Events

ROW_LENGTH = 96
MAX_PIECES = 30  # of an event, and of an inference


@dataclass
class Row:
    """Per token: its id and position, the token to predict after it, and what `shared_prefix_mask` takes."""

    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    def add(self, ids: list[int], targets: list[int], prefix: range = range(0)) -> range:
        """Appends a branch that follows the tokens at `prefix`, and returns its own places."""
        places = range(len(self.ids), len(self.ids) + len(ids))
        self.ids += ids
        self.positions += range(len(prefix), len(prefix) + len(ids))
        self.targets += targets
        self.branches += [places.start] * len(ids)
        self.starts += [prefix.start] * len(ids)
        self.ends += [prefix.stop] * len(ids)
        return places


class CometRows(torch.utils.data.Dataset):
    """The rows of a split. A model that cannot share an event gets a row per inference."""

    def __init__(self, events: Events, tokenizer: Any, config: PreTrainedConfig, seed: int = 0) -> None:
        self.shares = SHARES_CONTEXT[config.model_type]
        room = min(ROW_LENGTH, config.max_position_embeddings - 1) if self.shares else 0
        draw = random.Random(seed)
        self.rows: list[Row] = []
        for event, inferences in draw.sample(list(events.items()), len(events)):
            inferences = draw.sample(inferences, len(inferences))
            opening, *texts = text_pieces(tokenizer, [event, *(f" {text}" for _, text in inferences)])
            opening = opening[:MAX_PIECES]
            prefix = None
            for (relation, _), text in zip(inferences, texts, strict=True):
                targets = [*text, tokenizer.eos_token_id][: MAX_PIECES + 1]  # an inference that is cut does not end
                needed = len(targets) + (len(opening) if prefix is None else 0)
                if not self.rows or len(self.rows[-1].ids) + needed > room:
                    self.rows.append(Row())
                    prefix = None
                if prefix is None:
                    prefix = self.rows[-1].add(opening, [IGNORED_LABEL] * len(opening))
                self.rows[-1].add([tokenizer.convert_tokens_to_ids(f"<{relation}>"), *targets[:-1]], targets, prefix)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def collate(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        """Pads rows into a batch. Each gets one more place, because a language model shifts its labels."""
        batch = {
            "input_ids": padded([[*row.ids, 0] for row in rows], 0),
            "position_ids": padded([[*row.positions, 0] for row in rows], 0),
            "labels": padded([[IGNORED_LABEL, *row.targets] for row in rows], IGNORED_LABEL),
            "attention_mask": length_mask([len(row.ids) + 1 for row in rows]).long(),
        }
        if self.shares:
            branches, starts, ends = (
                padded([[*getattr(row, name), -1] for row in rows], -1) for name in ("branches", "starts", "ends")
            )
            batch["attention_mask"] = shared_prefix_mask(branches, starts, ends, torch.float32)
        return batch
