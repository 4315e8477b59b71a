"""How a conversation began and ended, how bad it got, and where it turned."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

# A turn's weight in `end` is its relative position to this power, so the last tenth has about half the weight.
# Above it, benchmarks/summary_ratings.py gains little, and a short ticket is left with only its last turn.
FOCUS = 6
# From this negativity on, an end counts as unhappy.
UNHAPPY = 0.5
# A conversation has turned if its mean negativity from some turn on differs by this much from that before it.
LEAST_TURN = 0.4


@dataclass(frozen=True)
class Arcs:
    """Arrays with an entry per conversation. One in which nobody counts has NaN, and no turning point.

    Attributes:
        turning_point: The index, among all the conversation's turns, of the first in the new mood; -1 if there is none.
        shift: The mean negativity from the turning point on, less that before it; 0 if there is none.
    """

    start: np.ndarray
    end: np.ndarray
    worst: np.ndarray
    turning_point: np.ndarray
    shift: np.ndarray

    @property
    def change(self) -> np.ndarray:
        """Above 0, it got worse."""
        return self.end - self.start

    @property
    def ended_unhappy(self) -> np.ndarray:
        return self.end >= UNHAPPY


def arcs_of(rows_of: Sequence[Sequence[int]], feelings: np.ndarray, focus: float = FOCUS) -> Arcs:
    """Measures conversations, each given as its rows in order.

    Args:
        feelings: Each row's negativity, or NaN for a row that does not count.
    """
    count = len(rows_of)
    values = feelings[np.fromiter(chain.from_iterable(rows_of), dtype=np.int64)]
    owners = np.repeat(np.arange(count), np.fromiter(map(len, rows_of), dtype=np.int64))
    counts = ~np.isnan(values)
    turns, values, owners = _places(owners)[counts], values[counts], owners[counts]
    places, sizes = _places(owners), np.bincount(owners, minlength=count)[owners]

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owners, terms, minlength=count)

    def mean(weights: np.ndarray) -> np.ndarray:
        return total(weights * values) / np.where(total(weights) > 0, total(weights), np.nan)

    worst = np.full(count, np.nan)
    np.fmax.at(worst, owners, values)

    position = (places + 0.5) / sizes
    start, end = mean((1 - position) ** focus), mean(position**focus)

    # The best cut into two runs by least squares, among those that lead the way that the conversation went.
    before = np.cumsum(values) - values
    before -= before[np.arange(len(values)) - places]
    shifts = (total(values)[owners] - before) / (sizes - places) - before / np.maximum(places, 1)
    shifts *= shifts * (end - start).round(9)[owners] > 0
    gains = shifts**2 * places * (sizes - places)
    best = np.lexsort((-gains.round(9), owners))[places == 0]
    best = best[(places[best] > 0) & (abs(shifts[best]) >= LEAST_TURN)]
    turning_point, shift = np.full(count, -1), np.zeros(count)
    turning_point[owners[best]], shift[owners[best]] = turns[best], shifts[best]

    return Arcs(start, end, worst, turning_point, shift)


def _places(owners: np.ndarray) -> np.ndarray:
    """Counts from 0 within each run of a sorted array."""
    return np.arange(len(owners)) - np.searchsorted(owners, owners)
