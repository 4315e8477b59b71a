"""Packs events and their inferences into rows, in which the inferences of an event share its tokens."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..attention_masks import additive_mask
from ..backbones import SHARES_CONTEXT
from ..token_rows import IGNORED_LABEL, length_mask, padded, text_pieces
from .event_splits import Events

ROW_LENGTH = 96
MAX_PIECES = 30  # of an event, and of an inference
_EVENT = 0


@dataclass
class Row:
    """Per token: its id, its position, the token to predict after it, and its event and inference in the row."""

    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    events: list[int] = field(default_factory=list)
    inferences: list[int] = field(default_factory=list)

    def add(self, ids: list[int], start: int, targets: list[int], event: int, inference: int) -> None:
        self.ids += ids
        self.positions += range(start, start + len(ids))
        self.targets += targets
        self.events += [event] * len(ids)
        self.inferences += [inference] * len(ids)


class CometRows(torch.utils.data.Dataset):
    """A model that cannot share an event gets a row per inference."""

    def __init__(self, events: Events, tokenizer: Any, config: Any, seed: int = 0) -> None:
        self.shares = SHARES_CONTEXT[config.model_type]
        room = min(ROW_LENGTH, config.max_position_embeddings - 1) if self.shares else 0
        draw = random.Random(seed)
        self.rows: list[Row] = []
        for number, (event, inferences) in enumerate(draw.sample(list(events.items()), len(events))):
            inferences = draw.sample(inferences, len(inferences))
            opening, *texts = text_pieces(tokenizer, [event, *(f" {text}" for _, text in inferences)])
            opening = opening[:MAX_PIECES]
            for index, ((relation, _), text) in enumerate(zip(inferences, texts, strict=True), start=_EVENT + 1):
                targets = [*text, tokenizer.eos_token_id][: MAX_PIECES + 1]  # an inference that is cut does not end
                needed = len(targets) + (len(opening) if index == _EVENT + 1 else 0)
                if not self.rows or len(self.rows[-1].ids) + needed > room:
                    self.rows.append(Row())
                row = self.rows[-1]
                if row.events[-1:] != [number]:
                    row.add(opening, 0, [IGNORED_LABEL] * len(opening), number, _EVENT)
                ids = [tokenizer.convert_tokens_to_ids(f"<{relation}>"), *targets[:-1]]
                row.add(ids, len(opening), targets, number, index)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Row:
        return self.rows[index]

    def collate(self, rows: Sequence[Row]) -> dict[str, Tensor]:
        """A language model shifts its labels, so every row gets one more place."""
        batch = {
            "input_ids": padded([[*row.ids, 0] for row in rows], 0),
            "position_ids": padded([[*row.positions, 0] for row in rows], 0),
            "labels": padded([[IGNORED_LABEL, *row.targets] for row in rows], IGNORED_LABEL),
            "attention_mask": length_mask([len(row.ids) + 1 for row in rows]).long(),
        }
        if self.shares:
            events = padded([[*row.events, -1] for row in rows], -1)
            inferences = padded([[*row.inferences, -1] for row in rows], -1)
            related = (inferences[:, None] == _EVENT) | (inferences[:, None] == inferences[:, :, None])
            visible = (related & (events[:, None] == events[:, :, None])).tril()
            batch["attention_mask"] = additive_mask(visible, torch.float32)[:, None]
        return batch
