"""Two models on the same turns: their paired difference, and where they disagree."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from ..data.conversation import as_label
from .intervals import DRAWS, interval, score_draws
from .scores import CLASS_F1, LabelledTurns, count_scores, label_counts

# A model's turns, once for each seed that it was trained with.
Runs = Sequence[LabelledTurns]


class Comparison:
    """Every difference is the second model's score minus the first's. A model of several seeds has their mean score.

    Attributes:
        labels: Those of either model.
        gold: Each labelled turn's index in them.
        probabilities: Per model, the (turns, labels) mean over its seeds.
    """

    def __init__(self, first: Runs, second: Runs) -> None:
        self.labels = list(dict.fromkeys(as_label(label) or "" for run in (*first, *second) for label in run.labels))
        self._sides = [[_with_labels(run, self.labels) for run in runs] for runs in (first, second)]
        self.gold = self._sides[0][0].gold
        self.probabilities = [np.mean([special.softmax(run.logits, 1) for run in runs], 0) for runs in self._sides]

    def report(self, metric: str) -> dict[str, Any]:
        """The headline's difference, that of every metric and each label's F1, and who is right how often."""
        measured = [[self._scores(run) for run in runs] for runs in self._sides]
        draws = [[score_draws(run, rival=bool(side)) for run in runs] for side, runs in enumerate(self._sides)]

        def difference(name: str, *label: int) -> dict[str, Any]:
            first, second = ([float(run[name][label]) for run in runs] for runs in measured)
            drawn = [np.mean([run[name].T[label] for run in runs], 0) for runs in draws]
            return _difference(first, second, drawn[1] - drawn[0])

        metrics = {name: difference(name) for name in measured[0][0] if name != CLASS_F1}
        supports = np.bincount(self.gold, minlength=len(self.labels)).tolist()
        apart = self.disagreements()
        gold, first, second = self.gold[apart], *(own.argmax(1)[apart] for own in self.probabilities)
        return {
            "metric": metric,
            "turns": len(self.gold),
            **metrics[metric],
            "metrics": metrics,
            "per_class": {
                label: difference(CLASS_F1, index) | {"support": supports[index]}
                for index, label in enumerate(self.labels)
                if supports[index]
            },
            "right_where_they_disagree": {
                "first": int((first == gold).sum()),
                "second": int((second == gold).sum()),
                "neither": int(((first != gold) & (second != gold)).sum()),
            },
        }

    def disagreements(self) -> np.ndarray:
        """The indices of the turns that the two label differently, those with the furthest probabilities first."""
        first, second = self.probabilities
        turns = np.flatnonzero(first.argmax(1) != second.argmax(1))
        return turns[np.argsort(-abs(first[turns] - second[turns]).sum(1), kind="stable")]

    def _scores(self, run: LabelledTurns) -> dict[str, np.ndarray]:
        counts = label_counts(gold=run.gold, predicted=run.logits.argmax(1), size=len(self.labels))
        return count_scores(*counts, self.labels)


def _with_labels(turns: LabelledTurns, labels: list[str]) -> LabelledTurns:
    """The same turns with a column for each of `labels`. One that the model lacks is never its answer."""
    columns = np.array([labels.index(as_label(label) or "") for label in turns.labels])
    widened = copy.copy(turns)
    widened.labels, widened.gold = labels, columns[turns.gold]
    widened.logits = np.full((len(turns.gold), len(labels)), -np.inf)
    widened.logits[:, columns] = turns.logits
    return widened


def _difference(first: list[float], second: list[float], draws: np.ndarray) -> dict[str, Any]:
    """`draws` are of the difference under other conversations. The interval also allows for other seeds."""
    means = [float(np.mean(scores)) for scores in (first, second)]
    difference = means[1] - means[0]
    return {
        "scores": means,
        "by_seed": [first, second],
        "difference": difference,
        "interval": interval(draws + _seed_noise(first, second), difference, lowest=-1),
        "interval_of_these_runs": interval(draws, difference, lowest=-1),
    }


def _seed_noise(*sides: list[float]) -> np.ndarray:
    """Draws of how far other seeds could move the difference of the means, as in Welch's t-test."""
    errors = [(np.var(scores, ddof=1) / len(scores), len(scores) - 1) for scores in sides if len(scores) > 1]
    if not (total := sum(variance for variance, _ in errors)):
        return np.zeros(DRAWS)
    freedom = total**2 / sum(variance**2 / own_freedom for variance, own_freedom in errors)
    # Evenly spaced quantiles, since a few random draws from such long tails would move the interval.
    upper = np.sqrt(total) * stats.t.ppf(0.5 + (np.arange(DRAWS // 2) + 0.5) / DRAWS, freedom)
    noise = np.random.default_rng(1).permutation(upper)
    return np.concatenate([noise, -noise])
