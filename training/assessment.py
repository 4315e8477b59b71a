"""The end of a run: calibrates the saved model, scores it and writes its card."""

import logging
from pathlib import Path
from typing import Any

import torch

from ..hub.card import model_card
from ..pretrained.loading import emotion_pipeline
from .calibration import fit_temperature
from .plots import save_confusion_matrix
from .run_folder import SCORES_FILE, write_json
from .scores import METRIC_NAMES, LabelledTurns, percent
from .splits import Splits

logger = logging.getLogger(__name__)


def assess(folder: Path, splits: Splits, metric: str, run: dict[str, Any], device: torch.device) -> None:
    """Works on the saved folder, so that the scores are those that `compm evaluate` gives."""
    classify = emotion_pipeline(folder, device=device)
    validation = LabelledTurns(splits.validation, classify.logits(splits.validation), splits.labels)
    temperature = fit_temperature(logits=validation.logits, gold=validation.gold)
    validation.logits /= temperature
    classify.model.config.calibration_temperature = temperature
    classify.model.config.save_pretrained(folder)

    scores = {"validation": validation.report(metric, temperature)}
    if splits.test:
        test = LabelledTurns(splits.test, classify.logits(splits.test), splits.labels)
        scores["test"] = test.report(metric, temperature)
    for split, report in scores.items():
        headline = f"{METRIC_NAMES[metric]} on {split}: {percent(report[metric])}"
        save_confusion_matrix(folder / f"confusion_{split}.png", report["confusion"], splits.labels, headline)
        errors = report["calibration"]["error_before"], report["calibration"]["error_after"]
        logger.info("%s; calibration error %.3f before and %.3f after temperature %.2f", headline, *errors, temperature)
    card = model_card(classify, folder.resolve().name, location=folder.as_posix(), run=run, scores=scores)
    card.save(folder / "README.md")
    # Last, because this file marks the run as finished.
    write_json(folder / SCORES_FILE, scores)
