"""A file's rows together with their predictions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from .tables.table import ChatTable

DECIMALS = 6


class Results:
    """Every input row and column in order, then `predicted_emotion`, `confidence` and a `p_` column per label."""

    def __init__(self, chats: ChatTable, labels: Sequence[str], logits: Iterable[Tensor]) -> None:
        self.chats = chats
        self.labels = list(labels)
        self.probabilities = np.full((len(chats.table.rows), len(labels)), np.nan, dtype=np.float32)
        for rows, conversation in zip(chats.rows_of, logits, strict=True):
            self.probabilities[rows] = conversation.softmax(-1).numpy()

    @property
    def header(self) -> list[str]:
        """An input column that has the name of a new one, as in an earlier result, gains `input_` in front."""
        added = ["predicted_emotion", "confidence", *(f"p_{label}" for label in self.labels)]
        return [f"input_{name}" if name in added else name for name in self.chats.table.header] + added

    def prediction(self, row: int) -> tuple[int, float] | None:
        """The label's index and its probability, or None for a row without speech."""
        probabilities = self.probabilities[row]
        best = int(probabilities.argmax())
        return None if np.isnan(probabilities[best]) else (best, float(probabilities[best]))

    def rows(self) -> Iterator[list[Any]]:
        for row, cells in enumerate(self.chats.table.rows):
            if (prediction := self.prediction(row)) is None:
                yield [*cells, *[None] * (2 + len(self.labels))]
            else:
                scores = [round(score, DECIMALS) for score in self.probabilities[row].tolist()]
                yield [*cells, self.labels[prediction[0]], scores[prediction[0]], *scores]
