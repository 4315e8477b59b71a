"""How far a score could move with other conversations of the same kind."""

import numpy as np

from .scores import LabelledTurns, confusion_scores

DRAWS = 1000


def score_interval(turns: LabelledTurns, metric: str) -> tuple[float, float]:
    """The 95% interval, from a Bayesian bootstrap over conversations.

    Two imagined turns, one right and one wrong, join them. Without those, eight right turns would give 100 to 100.
    """
    size, predicted = len(turns.labels), turns.logits.argmax(1)
    _, conversation = np.unique(turns.conversations, return_inverse=True)
    gold_shares = np.bincount(turns.gold, minlength=size)[:, None] / len(turns.gold)
    right, wrong = np.eye(size) * gold_shares, (1 - np.eye(size)) * gold_shares / max(size - 1, 1)
    draw, scores = np.random.default_rng(0), []
    for _ in range(DRAWS):
        weights, (for_right, for_wrong) = draw.exponential(size=conversation.max() + 1), draw.exponential(size=2)
        counts = np.bincount(turns.gold * size + predicted, weights[conversation], size * size)
        scores.append(
            confusion_scores(counts.reshape(size, size) + for_right * right + for_wrong * wrong, turns.labels)[metric]
        )
    low, high = np.percentile(scores, [2.5, 97.5])
    measured = turns.report(metric, 1)[metric]
    return min(float(low), measured), max(float(high), measured)
