"""How emotions are shown: their colours, and which of them count as negative."""

import colorsys
from collections.abc import Sequence

# Mid tones, which read on a light page and in a dark terminal. Each line holds the names that corpora give one emotion.
_NEGATIVE = {
    "anger angry mad negative": "#d63b3b",
    "frustrated frustration annoyed annoyance irritation negative-other": "#b5651d",
    "disgust disgusted contempt hate": "#7d8a1e",
    "fear scared afraid": "#9457c9",
    "worried anxious anxiety": "#cf5fa5",
    "sadness sad": "#3d76d1",
    "depress depressed disappointed disappointment shame guilt regret": "#5b5fa8",
}
_OTHER = {
    "neutral": "#9aa0a8",
    "joy joyful happy happiness positive": "#1fa463",
    "surprise surprised astonished excited": "#e0a012",
    "peaceful relaxed": "#21a7b5",
}
_COLOURS = {name: colour for names, colour in (_NEGATIVE | _OTHER).items() for name in names.split()}


def is_negative(label: str) -> bool:
    return _COLOURS.get(label.lower()) in _NEGATIVE.values()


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
