"""What a run does to learn emotions: its trainer, and at the end its calibration, scores and card."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import EvalPrediction

from ...data.conversation import Conversation, as_label
from ...evaluation.calibration import fit_temperature
from ...evaluation.metrics import EmotionF1
from ...evaluation.plots import save_confusion_matrix
from ...evaluation.scores import METRIC_NAMES, LabelledTurns, choose_metric, percent, selection_metric
from ...hub.card import model_card
from ...models.base.configuration_base import EMOTION, label_fields
from ...models.base.processing_base import EmotionProcessor, Encoded
from ...models.base.token_rows import IGNORED_LABEL, label_ids
from ...pipelines.pipeline_emotion import ConversationEmotionPipeline, batches
from ...pretrained.loading import emotion_pipeline
from ..arguments import Arguments
from ..conversation_task import ConversationTask
from ..features import FeatureStore
from ..splits import Splits
from .curriculum import Curriculum
from .teachers import taught_targets
from .trainer import EmotionTrainer

logger = logging.getLogger(__name__)


class EmotionTask(ConversationTask):
    name = EMOTION

    def __init__(self, arguments: Arguments, splits: Splits | None = None) -> None:
        super().__init__(arguments, splits)
        self.metric = choose_metric(self.splits.labels, arguments.data.metric)
        self.selected_by = selection_metric(self.metric)
        self.curriculum = None
        if arguments.curriculum.enabled:
            self.curriculum = Curriculum(arguments.curriculum, self.splits.train, self.splits.labels)
        logger.info("labels: %s", ", ".join(self.splits.labels))

    @torch.no_grad()
    def adapt(self, model: Any) -> None:
        """Gives the head a row for each of the run's labels, keeping the rows of those that it already knows."""
        labels, old = self.splits.labels, model.classifier
        known = {as_label(name): index for index, name in model.config.id2label.items()}
        model.classifier = new = torch.nn.Linear(old.in_features, len(labels))
        new.weight.normal_(std=0.02)
        new.bias.zero_()
        for row, label in enumerate(labels):
            if label in known:
                new.weight[row], new.bias[row] = old.weight[known[label]], old.bias[known[label]]
        model.config.update({"calibration_temperature": 1.0, **label_fields(labels)})

    def trainer(self, model: Any, processor: EmotionProcessor, **common: Any) -> EmotionTrainer:
        settings, label2id = self.arguments.training, model.config.label2id
        rows = self._training_rows(processor, label2id)
        held_out = [processor.encode(conversation, label2id) for conversation in self.splits.validation]
        store = FeatureStore(self.family.features(model), processor, self.arguments.feature_cache)
        with torch.autocast(settings.device.type, torch.bfloat16, enabled=settings.bf16):
            train, validation = store.with_features(rows), store.with_features(held_out)
        return EmotionTrainer(
            model=self.family.trained_part(model),
            curriculum=self.curriculum,
            train_dataset=train,
            eval_dataset=validation,
            compute_metrics=self._turn_metrics(),
            **common,
        )

    def assess(self, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Calibrates and scores the saved folder, as `compm evaluate` would, and writes its card."""
        splits, metric = self.splits, self.metric
        classify = emotion_pipeline(folder, device=self.arguments.training.device)
        logits = partial(self._logits, classify)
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

    @torch.no_grad()
    def _logits(self, classify: ConversationEmotionPipeline, conversations: Sequence[Conversation]) -> Iterator[Tensor]:
        """What the pipeline gives, from the features that runs share."""
        model, processor = classify.model, classify.processor
        if not (features := self.family.features(model)):
            yield from classify.logits(conversations)
            return
        store = FeatureStore(features, processor, self.arguments.feature_cache)
        rows = store.with_features(list(map(processor.encode, conversations)))
        for batch in batches(rows, lambda row: len(row["speaker_ids"])):
            logits = model(**processor.collate(batch).to(model.device)).logits.float().cpu()
            yield from (padded[: len(row["speaker_ids"])] for row, padded in zip(batch, logits, strict=True))

    def _training_rows(self, processor: EmotionProcessor, label2id: dict[str, int]) -> list[Encoded]:
        tuning, conversations = self.arguments.tuning, self.splits.train + self.splits.unlabelled
        if tuning.teacher is None:
            golds = (torch.tensor(label_ids(conversation, label2id)) for conversation in conversations)
            shares = [
                torch.eye(len(label2id))[gold.clamp(min=0)].masked_fill(gold[:, None] < 0, IGNORED_LABEL)
                for gold in golds
            ]
        else:
            settings, cache = self.arguments.training, self.arguments.feature_cache
            shares = taught_targets(tuning.teacher, tuning.teacher_weight, conversations, label2id, settings, cache)
        return [
            {**processor.encode(chat), "targets": targets} for chat, targets in zip(conversations, shares, strict=True)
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
