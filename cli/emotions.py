"""The colours in which emotions are shown."""

import colorsys
from collections.abc import Sequence

from compm.analysis.negativity import NEGATIVE_EMOTIONS
from compm.analysis.negativity import is_negative as is_negative

# Mid tones, which read on a light page and in a dark terminal. Each key holds the names that corpora give one emotion.
_TONES = {
    NEGATIVE_EMOTIONS["anger"]: "#d63b3b",
    NEGATIVE_EMOTIONS["frustration"]: "#b5651d",
    NEGATIVE_EMOTIONS["disgust"]: "#7d8a1e",
    NEGATIVE_EMOTIONS["fear"]: "#9457c9",
    NEGATIVE_EMOTIONS["anxiety"]: "#cf5fa5",
    NEGATIVE_EMOTIONS["sadness"]: "#3d76d1",
    NEGATIVE_EMOTIONS["disappointment"]: "#5b5fa8",
    "neutral": "#9aa0a8",
    "joy joyful happy happiness positive": "#1fa463",
    "surprise surprised astonished excited": "#e0a012",
    "peaceful relaxed": "#21a7b5",
}
_COLOURS = {name: colour for names, colour in _TONES.items() for name in names.split()}


def colours_of(labels: Sequence[str]) -> list[str]:
    """A different colour for each label."""
    colours: list[str] = []
    for index, label in enumerate(labels):
        colour = _COLOURS.get(label.lower())
        if colour is None or colour in colours:
            # Steps of the golden ratio keep neighbouring hues apart.
            colour = "#" + "".join(f"{round(255 * part):02x}" for part in colorsys.hls_to_rgb(index * 0.618, 0.45, 0.6))
        colours.append(colour)
    return colours
