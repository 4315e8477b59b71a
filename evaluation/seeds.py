"""The runs of one recipe with several seeds: where they lie, and the mean and spread of their scores."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

SCORES_FILE = "scores.json"


def seed_folder(folder: Path, seed: int) -> Path:
    return folder / f"seed-{seed}"


def finished_seeds(folder: Path) -> dict[int, Path]:
    """The folder of each seed that has been trained and scored, in order."""
    found = (path.parent for path in folder.glob(f"seed-*/{SCORES_FILE}"))
    return dict(sorted((int(match[1]), path) for path in found if (match := re.fullmatch(r"seed-(\d+)", path.name))))


def models_by_seed(folder: Path) -> list[Path]:
    """The models of a run with several seeds. A folder that is itself a model has none."""
    return [] if (folder / "config.json").exists() else list(finished_seeds(folder).values())


def flat_scores(report: Mapping[str, Any]) -> dict[str, float]:
    """A split's own scores, and each label's F1 under a name such as `f1_of_fear`."""
    scores = {name: value for name, value in report.items() if isinstance(value, float)}
    return scores | {f"f1_of_{label}": own["f1"] for label, own in report.get("per_class", {}).items()}


def spread(scores: Sequence[float]) -> dict[str, Any]:
    """The mean, the sample standard deviation if there are two scores or more, and the scores."""
    return {"mean": fmean(scores), "std": stdev(scores) if len(scores) > 1 else None, "each": list(scores)}
