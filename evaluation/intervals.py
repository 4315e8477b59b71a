"""How far a score could move with other conversations of the same kind: a Bayesian bootstrap over conversations."""

import math
from typing import Any

import numpy as np
from scipy import sparse, stats

from .scores import CLASS_F1, LabelledTurns, count_scores

DRAWS = 2000
# A conversation with more than this share of the turns is cut into stretches, or a lone chat would seem certain.
LARGEST_SHARE = 0.2
_WEIGHTS_AT_ONCE = 2**22

Interval = tuple[float, float]


def report_with_intervals(turns: LabelledTurns, metric: str, temperature: float) -> dict[str, Any]:
    """The turns' report, with the headline's `interval`, the `intervals` of all metrics, and that of each class F1."""
    report, draws = turns.report(metric, temperature), score_draws(turns)
    for own, f1 in zip(report["per_class"].values(), draws.pop(CLASS_F1).T, strict=True):
        own["interval"] = interval(f1, own["f1"]) if own["support"] else None
    intervals = {name: interval(drawn, report[name]) for name, drawn in draws.items()}
    return report | {"interval": intervals[metric], "intervals": intervals}


def interval(draws: np.ndarray, measured: float, lowest: float = 0) -> Interval:
    """The middle 95% of the draws, stretched to hold what was measured."""
    low, high = np.percentile(draws, [2.5, 97.5]).clip(lowest, 1).tolist()
    return min(low, measured), max(high, measured)


def score_draws(turns: LabelledTurns, rival: bool = False) -> dict[str, np.ndarray]:
    """`count_scores` under `DRAWS` random weightings of the conversations, which are the same for every model.

    Two imagined turns join them, one right and one wrong. Without those, eight right turns would give 100 to 100, and
    two models that agree on them would be proven equal. A `rival` has the other one right.
    """
    size, predicted, units = len(turns.labels), turns.logits.argmax(1), _units(turns.conversations)
    counts, imagined = _weighted_counts(units, turns.gold, predicted, size)
    # Each weighting is used twice, with the imagined turns swapped, so the order of two models changes nothing.
    correct, support, guessed = np.split(np.tile(counts, (2, 1)), 3, axis=1)
    both = np.concatenate([imagined, imagined[:, ::-1]])
    right, wrong = np.split(both[:, ::-1] if rival else both, 2, axis=1)

    shares = np.bincount(turns.gold, minlength=size) / len(turns.gold)
    mistaken = wrong * (1 - shares) / max(size - 1, 1)
    draws = count_scores(
        correct + right * shares, support + (right + wrong) * shares, guessed + right * shares + mistaken, turns.labels
    )
    # For one label's F1, both are of that label.
    draws[CLASS_F1] = count_scores(correct + right, support + right + wrong, guessed + right, turns.labels)[CLASS_F1]
    widening = _widening(np.bincount(units))
    return {name: drawn + (widening - 1) * (drawn - np.median(drawn, axis=0)) for name, drawn in draws.items()}


def _units(conversations: np.ndarray) -> np.ndarray:
    """Numbers what is weighted as one: each turn's conversation, or its stretch of a long one."""
    _, first, own, sizes = np.unique(conversations, return_index=True, return_inverse=True, return_counts=True)
    stretches = np.ceil(sizes / math.ceil(LARGEST_SHARE * len(own))).astype(int)
    return (stretches.cumsum() - stretches)[own] + (np.arange(len(own)) - first[own]) * stretches[own] // sizes[own]


def _weighted_counts(
    units: np.ndarray, gold: np.ndarray, predicted: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Per weighting, each label's correct, gold and guessed turns side by side, and the imagined turns' weights."""
    columns = np.concatenate([gold, size + gold, 2 * size + predicted])
    values = np.concatenate([gold == predicted, np.ones(2 * len(gold))])
    count = int(units.max()) + 1
    by_unit = sparse.csr_array((values, (np.tile(units, 3), columns)), shape=(count, 3 * size))
    random, at_once, counts, imagined = np.random.default_rng(0), max(1, _WEIGHTS_AT_ONCE // count), [], []
    for start in range(0, DRAWS // 2, at_once):
        weights: Any = stats.dirichlet.rvs(np.ones(count + 2), min(at_once, DRAWS // 2 - start), random)
        counts.append(weights[:, 2:] @ by_unit)
        imagined.append(weights[:, :2].copy())
    return np.concatenate(counts), np.concatenate(imagined)


def _widening(sizes: np.ndarray) -> float:
    """A bootstrap of few conversations is too narrow, by the factor that Student's t makes up for a mean."""
    count = max(sizes.sum() ** 2 / (sizes**2).sum(), 1 / LARGEST_SHARE)  # as many as equal ones would be worth
    return float(stats.t.ppf(0.975, count - 1) / stats.norm.ppf(0.975) * math.sqrt((count + 1) / (count - 1)))
