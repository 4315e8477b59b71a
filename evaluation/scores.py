"""Classification scores as plain functions. Gold and predicted labels are keyword-only, so they cannot be swapped."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..data.conversation import Conversation, as_label
from ..data.corpora.dailydialog import DAILYDIALOG_LABELS
from ..errors import InputError
from .calibration import calibration_error
from .emotion_wheel import confusable_labels

NEUTRAL = "neutral"
WEIGHTED_F1 = "weighted_f1"
MICRO_F1 = "micro_f1_without_neutral"
MICRO_PLUS_MACRO_F1 = "micro_plus_macro_f1"
CLASS_F1 = "class_f1"
METRIC_NAMES = {
    WEIGHTED_F1: "Weighted F1",
    MICRO_F1: "Micro F1 without neutral",
    "macro_f1": "Macro F1",
    "accuracy": "Accuracy",
}
METRICS = tuple(METRIC_NAMES)


def choose_metric(labels: Sequence[str], requested: str | None = None) -> str:
    """The corpus's own metric unless another is requested: DailyDialog's for its labels, else weighted F1."""
    if requested is None:
        # A sample may lack the rare labels. "happiness" is what sets them apart from MELD's.
        is_dailydialog = {NEUTRAL, "happiness"} <= set(map(as_label, labels)) <= set(DAILYDIALOG_LABELS)
        return MICRO_F1 if is_dailydialog else WEIGHTED_F1
    if requested not in METRICS:
        raise InputError(f"the metric is '{requested}'; use one of: {', '.join(METRICS)}")
    if requested == MICRO_F1 and NEUTRAL not in map(as_label, labels):
        raise InputError(f"{MICRO_F1} needs a label named '{NEUTRAL}', and the labels are: {', '.join(labels)}")
    return requested


def percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{100 * fraction:.1f}"


def selection_metric(metric: str) -> str:
    """What chooses the checkpoint. On DailyDialog, CoMPM's authors go by the sum of two scores."""
    return MICRO_PLUS_MACRO_F1 if metric == MICRO_F1 else metric


def classification_scores(*, gold: ArrayLike, predicted: ArrayLike, labels: Sequence[str]) -> dict[str, Any]:
    """Scores as fractions. `gold` and `predicted` index `labels`; the confusion matrix has a row per gold label."""
    confusion = np.zeros((len(labels), len(labels)), dtype=np.int64)
    np.add.at(confusion, (np.asarray(gold, dtype=np.int64), np.asarray(predicted, dtype=np.int64)), 1)
    correct, support, guessed = label_counts(gold=gold, predicted=predicted, size=len(labels))
    scores = count_scores(correct, support, guessed, labels)
    by_label = zip(
        labels, _ratio(correct, guessed), _ratio(correct, support), scores.pop(CLASS_F1), support, strict=True
    )
    return {
        "turns": int(support.sum()),
        **{name: float(score) for name, score in scores.items()},
        "per_class": {
            label: {"precision": float(p), "recall": float(r), "f1": float(f), "support": int(s)}
            for label, p, r, f, s in by_label
        },
        "confusion": confusion.tolist(),
    }


def label_counts(*, gold: ArrayLike, predicted: ArrayLike, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How many turns of each label are correct, gold and guessed."""
    gold, predicted = np.asarray(gold, dtype=np.int64), np.asarray(predicted, dtype=np.int64)
    correct, support, guessed = (np.bincount(own, minlength=size) for own in (gold[gold == predicted], gold, predicted))
    return correct, support, guessed


def count_scores(
    correct: np.ndarray, support: np.ndarray, guessed: np.ndarray, labels: Sequence[str]
) -> dict[str, np.ndarray]:
    """The metrics and each label's F1, from counts with the labels on their last axis. Counts may be weighted."""
    f1 = _ratio(2 * correct, support + guessed)
    scores = {
        WEIGHTED_F1: _ratio((f1 * support).sum(-1), support.sum(-1)),
        "macro_f1": f1.mean(-1),
        "accuracy": _ratio(correct.sum(-1), support.sum(-1)),
    }
    emotional = np.array([as_label(label) != NEUTRAL for label in labels])
    if not emotional.all():
        scores[MICRO_F1] = _ratio(2 * correct @ emotional, (support + guessed) @ emotional)
    return scores | {CLASS_F1: f1}


def check_labels(conversations: Iterable[Conversation], labels: Sequence[str], source: str) -> None:
    found = labels_in(conversations)
    if unknown := sorted(set(found) - set(map(as_label, labels))):
        shown = ", ".join(label[:40] for label in unknown[:20]) + (", ..." if len(unknown) > 20 else "")
        raise InputError(
            f"{source} has labels that are not the model's: {shown}. The model's are: {', '.join(labels)}. "
            "Rename them, choose another column with --label_column, or train a model on these labels"
        )


def labels_in(conversations: Iterable[Conversation]) -> list[str]:
    return sorted(
        {label for chat in conversations for turn in chat.turns if not turn.is_blank for label in turn.label_shares}
    )


class LabelledTurns:
    """The gold label and the logits of every labelled turn, and whether its emotion shifts.

    A turn shifts if its label differs from that of the same speaker's previous labelled turn.

    Attributes:
        conversations: The index of each turn's conversation.
        positions: Each turn's index in it.
    """

    def __init__(self, conversations: Iterable[Conversation], logits: Iterable[Any], labels: Sequence[str]) -> None:
        index = {as_label(label): position for position, label in enumerate(labels)}
        gold, shifts, owners, places, kept = [], [], [], [], [np.zeros((0, len(labels)))]
        for number, (conversation, rows) in enumerate(zip(conversations, logits, strict=True)):
            previous: dict[str, str] = {}
            positions = []
            for position, turn in enumerate(conversation.turns):
                if turn.label is not None and not turn.is_blank:
                    positions.append(position)
                    gold.append(index[turn.label])
                    shifts.append(previous.get(turn.speaker, turn.label) != turn.label)
                    previous[turn.speaker] = turn.label
            owners += [number] * len(positions)
            places += positions
            kept.append(np.asarray(rows.tolist()).reshape(-1, len(labels))[positions])
        self.labels, self.conversations, self.positions = list(labels), np.array(owners), np.array(places)
        self.gold, self.shifts, self.logits = np.array(gold), np.array(shifts, dtype=bool), np.concatenate(kept)

    def report(self, metric: str, temperature: float) -> dict[str, Any]:
        """All scores. `temperature` is the one that has already divided the logits."""
        predicted = self.logits.argmax(1)
        scores = classification_scores(gold=self.gold, predicted=predicted, labels=self.labels)
        report = {"metric": metric, **scores}
        for name, chosen in (("emotion_shift", self.shifts), ("no_emotion_shift", ~self.shifts)):
            part = classification_scores(gold=self.gold[chosen], predicted=predicted[chosen], labels=self.labels)
            report[name] = {"turns": part["turns"]} | {
                m: part[m] if chosen.any() else None for m in METRICS if m in part
            }
        confusable = confusable_labels(self.labels)
        f1, support = ([scores["per_class"][label][name] for label in confusable] for name in ("f1", "support"))
        report["confusable"] = {
            "labels": confusable,
            "turns": sum(support),
            WEIGHTED_F1: float(np.average(f1, weights=support)) if sum(support) else None,
        }
        report["calibration"] = {
            "temperature": temperature,
            "error_before": calibration_error(logits=self.logits * temperature, gold=self.gold),
            "error_after": calibration_error(logits=self.logits, gold=self.gold),
        }
        return report


def _ratio(numerator: Any, denominator: Any) -> Any:
    return numerator / np.where(denominator > 0, denominator, 1)
