"""How far a reply model's scores could move with other conversations of the same kind."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from ..errors import InputError
from .intervals import DRAWS, Interval
from .reply_scores import overlap_counts, overlap_scores

FEWEST_CONVERSATIONS = 20  # a bootstrap of fewer is too narrow

Record = dict[str, Any]  # one reply's line of a file of generations
Scorer = Callable[[np.ndarray], dict[str, float]]


def reply_intervals(records: Sequence[Record]) -> dict[str, Interval]:
    """The 95% intervals of the scores that add up over replies, or none if there are too few conversations."""
    count, scores = _scorer(records)
    return _bootstrap(count, scores) if count >= FEWEST_CONVERSATIONS else {}


def reply_differences(records: Sequence[Record], baseline: Sequence[Record]) -> dict[str, tuple[float, Interval]]:
    """Each score that both have, less the baseline's, with its 95% interval. Both are scored on the same draws."""
    own_replies, other_replies = (
        [(record["conversation_number"], record["turn"], record["true"]) for record in side]
        for side in (records, baseline)
    )
    if own_replies != other_replies:
        raise InputError("the two were not scored on the same replies; use one file, --sample and --seed for both")
    (count, own), (_, other) = _scorer(records), _scorer(baseline)
    if count < FEWEST_CONVERSATIONS:
        raise InputError(f"there are {count} conversations, and a comparison needs {FEWEST_CONVERSATIONS} or more")

    def differences(drawn: np.ndarray) -> dict[str, float]:
        subtracted = other(drawn)
        return {name: score - subtracted[name] for name, score in own(drawn).items() if name in subtracted}

    measured = differences(np.arange(count))
    return {name: (measured[name], bounds) for name, bounds in _bootstrap(count, differences).items()}


def likelihood_counts(records: Sequence[Record]) -> np.ndarray:
    """A row per reply. The sum of any rows gives their `likelihood_scores`."""
    return np.array([[r["log_likelihood"], r["tokens"], "rank" in r, r.get("rank") == 1] for r in records], dtype=float)


def likelihood_scores(counts: np.ndarray) -> dict[str, float]:
    """Perplexity and, if the replies were ranked, Hits@1."""
    log_likelihood, tokens, ranked, hits = counts.tolist()
    return {"perplexity": math.exp(-log_likelihood / tokens)} | ({"hits_at_1": hits / ranked} if ranked else {})


def _scorer(records: Sequence[Record]) -> tuple[int, Scorer]:
    """The number of conversations, and what scores a draw of them."""
    numbers, owners = np.unique([record["conversation_number"] for record in records], return_inverse=True)

    def by_conversation(rows: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(owners, column) for column in rows.T], 1)

    parts = [(likelihood_scores, by_conversation(likelihood_counts(records)))]
    if "written" in records[0]:
        overlaps = overlap_counts(written=[r["written"] for r in records], true=[r["true"] for r in records])
        parts.append((overlap_scores, by_conversation(overlaps)))

    def scores(drawn: np.ndarray) -> dict[str, float]:
        times = np.bincount(drawn, minlength=len(numbers))
        return {name: score for scores_of, counts in parts for name, score in scores_of(times @ counts).items()}

    return len(numbers), scores


def _bootstrap(count: int, scores: Scorer) -> dict[str, Interval]:
    conversations = np.arange(count)
    result: Any = stats.bootstrap(
        (conversations,),
        lambda drawn: list(scores(drawn).values()),
        n_resamples=DRAWS,
        batch=100,
        vectorized=False,
        method="percentile",
        random_state=0,  # pyright: ignore[reportCallIssue]
    )
    low, high = (np.atleast_1d(bounds).tolist() for bounds in result.confidence_interval)
    return dict(zip(scores(conversations), zip(low, high, strict=True), strict=True))
