"""A file's rows together with their predictions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from .tables.columns import CONFIDENCE, PREDICTED, PROBABILITY_PREFIX
from .tables.table import ChatTable

DECIMALS = 6


class Results:
    """Every input row and column in order, then `predicted_emotion`, `confidence` and a `p_` column per label.

    Args:
        scores: Each conversation's logits, or one array with each row's probabilities.
    """

    def __init__(self, chats: ChatTable, labels: Sequence[str], scores: Iterable[Tensor] | np.ndarray) -> None:
        self.chats = chats
        self.labels = list(labels)
        if isinstance(scores, np.ndarray):
            self.probabilities = scores
            return
        self.probabilities = np.full((len(chats.table.rows), len(labels)), np.nan, dtype=np.float32)
        for rows, conversation in zip(chats.rows_of, scores, strict=True):
            self.probabilities[rows] = conversation.softmax(-1).numpy()

    @property
    def header(self) -> list[str]:
        return extended_header(self.chats.table.header, prediction_header(self.labels))

    def prediction(self, row: int) -> tuple[int, float] | None:
        """The label's index and its probability, or None for a row without speech."""
        probabilities = self.probabilities[row]
        best = int(probabilities.argmax())
        return None if np.isnan(probabilities[best]) else (best, float(probabilities[best]))

    def added_cells(self, row: int) -> list[Any]:
        """The row's cells under `prediction_header`."""
        if (prediction := self.prediction(row)) is None:
            return [None] * (2 + len(self.labels))
        scores = [round(score, DECIMALS) for score in self.probabilities[row].tolist()]
        return [self.labels[prediction[0]], scores[prediction[0]], *scores]

    def rows(self) -> Iterator[list[Any]]:
        return ([*cells, *self.added_cells(row)] for row, cells in enumerate(self.chats.table.rows))


def prediction_header(labels: Sequence[str]) -> list[str]:
    return [PREDICTED, CONFIDENCE, *(PROBABILITY_PREFIX + label for label in labels)]


def extended_header(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """An input column that has the name of a new one, as in an earlier result, gains `input_` in front."""

    def free(name: str) -> str:
        return free(f"input_{name}") if name in added or name in header else name

    return [free(name) if name in added else name for name in header] + list(added)
