"""What a run does to learn emotions: its trainer, and at the end its calibration, scores and card."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import EvalPrediction

from ..hub.card import model_card
from ..pretrained.loading import emotion_pipeline
from ..token_rows import IGNORED_LABEL
from .arguments import Arguments
from .calibration import fit_temperature
from .curriculum import Curriculum
from .curriculum_trainer import CurriculumTrainer
from .distillation import DistillationTrainer, taught_targets
from .metrics import EmotionF1
from .plots import save_confusion_matrix
from .scores import METRIC_NAMES, LabelledTurns, choose_metric, percent, selection_metric
from .splits import Splits
from .trainer import ConversationTrainer

logger = logging.getLogger(__name__)

FEATURES_FOLDER = "features"


class EmotionTask:
    def __init__(self, arguments: Arguments, splits: Splits) -> None:
        self.arguments, self.splits = arguments, splits
        self.metric = choose_metric(splits.labels, arguments.data.metric)
        self.selected_by = selection_metric(self.metric)
        self.cache = Path(arguments.tuning.feature_cache or Path(str(arguments.training.output_dir), FEATURES_FOLDER))
        self.curriculum = None
        if arguments.curriculum.enabled:
            self.curriculum = Curriculum(arguments.curriculum, splits.train, splits.labels)
        logger.info("labels: %s", ", ".join(splits.labels))

    def trainer(self, model: Any, processor: Any, **common: Any) -> ConversationTrainer:
        settings = self.arguments.training
        label2id = model.config.label2id
        held_out = [processor.encode(conversation, label2id) for conversation in self.splits.validation]
        rows = [Dataset.from_list(self._training_rows(processor, label2id)), Dataset.from_list(held_out)]
        with torch.autocast(settings.device.type, torch.bfloat16, enabled=settings.bf16):
            train, validation = self.arguments.family.precompute(model, processor, rows, self.cache)
        trainer: Any = ConversationTrainer if self.arguments.tuning.teacher is None else DistillationTrainer
        if self.curriculum:
            trainer = partial(CurriculumTrainer, curriculum=self.curriculum)
        return trainer(
            model=model,
            data_collator=processor.collate,
            train_dataset=train,
            eval_dataset=validation,
            compute_metrics=self._turn_metrics(),
            **common,
        )

    def assess(self, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Works on the saved folder, so that the scores are those that `compm evaluate` gives."""
        splits, metric = self.splits, self.metric
        classify = emotion_pipeline(folder, device=self.arguments.training.device)
        logits = partial(self.arguments.family.logits, classify, cache=self.cache)
        validation = LabelledTurns(splits.validation, logits(splits.validation), splits.labels)
        temperature = fit_temperature(logits=validation.logits, gold=validation.gold)
        validation.logits /= temperature
        classify.model.config.calibration_temperature = temperature
        classify.model.config.save_pretrained(folder)

        scores = {"validation": validation.report(metric, temperature)}
        if splits.test:
            test = LabelledTurns(splits.test, logits(splits.test), splits.labels)
            scores["test"] = test.report(metric, temperature)
        for split, report in scores.items():
            headline = f"{METRIC_NAMES[metric]} on {split}: {percent(report[metric])}"
            save_confusion_matrix(folder / f"confusion_{split}.png", report["confusion"], splits.labels, headline)
            errors = report["calibration"]["error_before"], report["calibration"]["error_after"], temperature
            logger.info("%s; calibration error %.3f before and %.3f after temperature %.2f", headline, *errors)
        card = model_card(classify, folder.resolve().name, location=folder.as_posix(), run=run, scores=scores)
        card.save(folder / "README.md")
        return scores

    def _training_rows(self, processor: Any, label2id: dict[str, int]) -> list[dict[str, Any]]:
        tuning, conversations = self.arguments.tuning, self.splits.train + self.splits.unlabelled
        if tuning.teacher is None:
            return [processor.encode(conversation, label2id) for conversation in conversations]
        settings = self.arguments.training
        taught = taught_targets(tuning.teacher, tuning.teacher_weight, conversations, label2id, settings, self.cache)
        return [
            {**processor.encode(conversation), "targets": targets.tolist()}
            for conversation, targets in zip(conversations, taught, strict=True)
        ]

    def _turn_metrics(self) -> Callable[[EvalPrediction], dict[str, float]]:
        """Trainer's `compute_metrics`. Its `corpus_metric` is what chooses the best checkpoint."""
        scorer = EmotionF1(self.splits.labels)

        def compute(prediction: Any) -> dict[str, float]:
            labelled = prediction.label_ids != IGNORED_LABEL
            scores: Any = scorer.compute(
                predictions=prediction.predictions.argmax(-1)[labelled], references=prediction.label_ids[labelled]
            )
            return {**scores, "corpus_metric": scores[self.selected_by]}

        return compute
