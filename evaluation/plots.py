"""The confusion matrix as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

# Labels may be Chinese or Korean, which matplotlib's own font lacks.
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_MAX_LABELS_WITH_COUNTS = 30


def save_confusion_matrix(path: Path, confusion: Sequence[Sequence[int]], labels: Sequence[str], title: str) -> None:
    """Cells show counts and are shaded by their share of the gold label's row."""
    counts = np.asarray(confusion)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    installed = set(font_manager.get_font_names())
    text = {"fontfamily": [font for font in _FONTS if font in installed], "parse_math": False}
    side = min(2.5 + 0.55 * len(labels), 20)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", **text)
    axes.set_yticks(range(len(labels)), labels, **text)
    axes.set(xlabel="Predicted", ylabel="Gold", title=title)
    if len(labels) <= _MAX_LABELS_WITH_COUNTS:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    figure.colorbar(image, label="Share of the gold label", shrink=0.8)
    figure.savefig(path, dpi=120)
