"""Which labels count as negative, and how negative a turn is."""

from collections.abc import Collection, Sequence

import numpy as np

from ..data.conversation import as_label
from ..data.results import Results
from ..errors import InputError

# The names that corpora and users give each negative emotion.
NEGATIVE_EMOTIONS = {
    "anger": "anger angry mad negative upset",
    "frustration": "frustrated frustration annoyed annoyance irritated irritation disapproval negative-other",
    "disgust": "disgust disgusted contempt hate",
    "fear": "fear fearful scared afraid",
    "anxiety": "worried worry anxious anxiety nervousness",
    "sadness": "sadness sad unhappy grief",
    "disappointment": "depress depressed disappointed disappointment dissatisfied shame guilt regret remorse",
}


def is_negative(label: str) -> bool:
    return any(as_label(label) in names.split() for names in NEGATIVE_EMOTIONS.values())


def negative_labels(labels: Sequence[str], named: Collection[str] = ()) -> list[str]:
    """The labels that a user has `named`, or else those that are known to be negative. There must be one."""
    found = f"(labels found: {', '.join(labels)}); name the negative ones with --negative"
    wanted = {as_label(name) for name in named}
    if unknown := [name for name in named if as_label(name) not in map(as_label, labels)]:
        raise InputError(f"there is no label '{unknown[0]}' {found}")
    if chosen := [label for label in labels if (as_label(label) in wanted if wanted else is_negative(label))]:
        return chosen
    raise InputError(f"no label is known to be negative {found}")


def negativity(results: Results, negative: Collection[str]) -> np.ndarray:
    """Each row's probability of these labels together. It is NaN for a row without speech."""
    chosen = np.array([label in negative for label in results.labels])
    return (results.probabilities.astype(np.float64) * chosen).sum(1).clip(0, 1)
