"""How alike two emotions are, from their places on a wheel of valence and arousal."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data.conversation import as_label
from ..data.tables.columns import plain_name
from ..errors import InputError

# Degrees from the most pleasant emotion, as LSDGNN and PRC-Emo have them. Neutral is the centre.
_SPELLINGS = {
    None: "neutral neu noemotion none",
    9: "pleasure pleased",
    27: "happy happiness hap joy joyful joyous",
    45: "powerful pride proud elation elated",
    63: "excited excitement exc",
    81: "surprise surprised sur astonished astonishment interest interested",
    99: "anger angry ang mad irritation irritated annoyance annoyed",
    117: "hate hatred hateful",
    135: "contempt contemptuous",
    153: "disgust disgusted",
    171: "fear fearful fea scared afraid",
    189: "frustrated frustration fru disappointment disappointed",
    207: "shame ashamed",
    225: "regret regretful",
    243: "guilt guilty",
    261: "sad sadness",
    279: "compassion compassionate",
    297: "relief relieved",
    315: "admiration admiring",
    333: "love loving",
    351: "peaceful contentment content",
}
WHEEL: dict[str, float | None] = {name: angle for angle, names in _SPELLINGS.items() for name in names.split()}

_NEGLIGIBLE = 1e-9  # the cosine of a right angle is not quite 0


def place_labels(labels: Sequence[str], given: Mapping[str, Any]) -> list[float | None]:
    """Each label's angle, or None for the centre. `given` places a label by degrees or at an emotion of the wheel."""
    own = {as_label(label): label for label in labels}
    if strangers := [name for name in given if as_label(name) not in own]:
        raise InputError(f"label_angles names '{strangers[0]}', which is not one of the labels: {', '.join(labels)}")
    angles = {label: WHEEL[plain_name(label)] for label in labels if plain_name(label) in WHEEL}
    angles |= {own[as_label(name)]: _angle(name, place) for name, place in given.items()}
    if unplaced := [label for label in labels if label not in angles]:
        raise InputError(
            f"the emotion wheel has no place for: {', '.join(unplaced)}. Give each its degrees, or an emotion that it "
            f"is like, in the recipe or with --label_angles, such as `label_angles: {{{unplaced[0]}: 27}}` "
            "(joy is 27, anger 99, fear 171, sadness 261, and 'neutral' the centre); or use --curriculum cc"
        )
    return [angles[label] for label in labels]


def similarities(angles: Sequence[float | None]) -> np.ndarray:
    """The cosine between emotions of like valence, 0 between those of opposite, and 1/N where either has none."""
    radians = np.radians([90 if angle is None else angle for angle in angles])
    valence = np.where(np.abs(np.cos(radians)) < _NEGLIGIBLE, 0, np.cos(radians))
    agreement, closeness = np.outer(valence, valence), np.cos(radians[:, None] - radians)
    alike = np.where(agreement == 0, 1 / len(angles), closeness * (agreement > 0) * (closeness > _NEGLIGIBLE))
    np.fill_diagonal(alike, 1)
    return alike


def confusable_labels(labels: Sequence[str]) -> list[str]:
    """The labels that the wheel puts near another of them, neutral aside."""
    placed = [label for label in labels if WHEEL.get(plain_name(label)) is not None]
    if not placed:
        return []
    alike = similarities([WHEEL[plain_name(label)] for label in placed])
    return [label for label, row in zip(placed, alike, strict=True) if np.count_nonzero(row) > 1]


def _angle(label: str, place: Any) -> float | None:
    if isinstance(place, str) and plain_name(place) in WHEEL:
        return WHEEL[plain_name(place)]
    try:
        degrees = float(str(place).removesuffix("°"))
    except ValueError:
        degrees = math.nan
    if not math.isfinite(degrees):
        raise InputError(f"label_angles puts '{label}' at '{place}'; give degrees, or an emotion such as joy")
    return degrees
