"""What a run does to learn emotions: its trainer, and at the end its calibration, scores and card."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import EvalPrediction

from ...data.conversation import Conversation, as_label
from ...errors import errors_naming
from ...evaluation.calibration import fit_temperature
from ...evaluation.intervals import report_with_intervals
from ...evaluation.metrics import EmotionF1
from ...evaluation.plots import save_confusion_matrix
from ...evaluation.scores import METRIC_NAMES, LabelledTurns, choose_metric, percent, selection_metric
from ...hub.card import model_card
from ...models.base.configuration_base import EMOTION, label_fields
from ...models.base.processing_base import EmotionProcessor
from ...models.base.token_rows import IGNORED_LABEL
from ...pipelines.pipeline_emotion import ConversationEmotionPipeline, batches
from ...pretrained.loading import emotion_pipeline, model_labels
from ..arguments import Arguments
from ..conversation_task import ConversationTask
from ..features import FeatureStore
from ..sources import as_odds, odds_by_class
from ..splits import Splits, read_splits
from .curriculum import Curriculum
from .losses import ClassWeights
from .mixture import Mixture
from .rehearsal import rehearsal
from .teachers import label_shares, with_targets
from .trainer import EmotionRows, EmotionTrainer

logger = logging.getLogger(__name__)

# Each holds its own rows and features in memory.
MAX_DIFFERENT_EPOCHS = 10


class EmotionTask(ConversationTask):
    name = EMOTION

    def __init__(self, arguments: Arguments, splits: Splits | None = None) -> None:
        super().__init__(arguments, splits)
        self.metric = choose_metric(self.splits.labels, arguments.data.metric)
        self.selected_by = self.selecting_metric = selection_metric(self.metric)
        if len(self.splits.parts["validation"]) > 1:
            self.selected_by = f"the mean of its parts' {self.selecting_metric}"
        if arguments.curriculum.enabled:
            Curriculum(arguments.curriculum, self.splits.train, self.splits.labels)  # a wrong flag is refused now
        with errors_naming("--label_odds"):
            self.offsets = odds_by_class(as_odds(arguments.tuning.label_odds), self.splits.labels).log()
        weights = arguments.tuning.class_weights
        self.class_weights = ClassWeights(weights, self.splits.labels) if weights else None
        logger.info("labels: %s", ", ".join(self.splits.labels))

    def read_splits(self) -> Splits:
        """A trained model keeps all its labels if the data has no others, and rehearses any that the data lacks."""
        arguments, known = self.arguments, []
        if not (self.is_new_model or arguments.tuning.replace_labels):
            known = [
                as_label(label) or ""
                for label in model_labels(arguments.model.model, revision=arguments.model.revision)
            ]
        linked = self.family.config.reads_reply_links
        splits = read_splits(arguments.data, arguments.split_seed, linked=linked, known_labels=known)
        splits.parts["rehearsal"] = rehearsal(splits, arguments.model) if splits.labels == known else []
        return splits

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
        model.config.update(label_fields(labels))
        if not self.splits.parts["rehearsal"]:
            model.config.calibration_temperature = 1.0

    def trainer(self, model: Any, processor: EmotionProcessor, **common: Any) -> EmotionTrainer:
        arguments, labels, epochs = self.arguments, self.splits.labels, self._epochs()
        distinct = list(dict.fromkeys(chain(*epochs)))
        rows = [{**processor.encode(chat), "targets": _targets(chat, labels)} for chat in distinct]
        held_out = [processor.encode(conversation, model.config.label2id) for conversation in self.splits.validation]
        store = FeatureStore(self.family.features(model), processor, arguments.feature_cache)
        with torch.autocast(arguments.training.device.type, torch.bfloat16, enabled=arguments.training.bf16):
            row_of, validation = (
                dict(zip(distinct, store.with_features(rows), strict=True)),
                store.with_features(held_out),
            )
        learnt = EmotionRows([[row_of[conversation] for conversation in epoch] for epoch in epochs])
        return EmotionTrainer(
            model=self.family.trained_part(model),
            curriculum=Curriculum(arguments.curriculum, epochs[0], labels) if arguments.curriculum.enabled else None,
            class_weights=self._class_weights(learnt),
            contrastive_weight=arguments.tuning.contrastive_weight,
            train_dataset=learnt,
            eval_dataset=validation,
            compute_metrics=self._turn_metrics(),
            **common,
        )

    def assess(self, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Calibrates and scores the saved folder, as `compm evaluate` would, and writes its card."""
        splits, metric = self.splits, self.metric
        classify = emotion_pipeline(folder, device=self.arguments.training.device)
        turns = {
            title: LabelledTurns(part.conversations, self._logits(classify, part.conversations), splits.labels)
            for split in ("validation", "test")
            for title, part in splits.titled(split).items()
        }
        validation = [turns[title] for title in splits.titled("validation")]
        logits, gold = (np.concatenate([getattr(part, name) for part in validation]) for name in ("logits", "gold"))
        # Data with too little of some label could not calibrate it, so the model then keeps its temperature.
        divisor = 1.0 if splits.parts["rehearsal"] else fit_temperature(logits=logits, gold=gold)
        temperature = classify.model.config.calibration_temperature = (
            classify.model.config.calibration_temperature * divisor
        )
        classify.model.config.save_pretrained(folder)
        if self.offsets.any():
            classify.model.classifier.bias.data += temperature * self.offsets.to(classify.device)
            adapter, head = classify.model.opened_adapter, classify.model.classifier.state_dict(prefix="classifier.")
            classify.save_pretrained(folder, adapter=adapter and adapter | head)
        before = self._scores_before()

        scores = {}
        for title, scored in turns.items():
            scored.logits = scored.logits / divisor + self.offsets.numpy()
            report = scores[title] = report_with_intervals(scored, metric, temperature)
            if title in before:
                report["before"] = before[title]
                logger.info("Before training: %s", _headline(before[title], metric, title))
            headline = _headline(report, metric, title)
            save_confusion_matrix(
                folder / f"confusion_{title}.png", report["confusion"], splits.labels, headline.partition(" (")[0]
            )
            errors = report["calibration"]["error_before"], report["calibration"]["error_after"], temperature
            logger.info("%s; calibration error %.3f before and %.3f after temperature %.2f", headline, *errors)
        card = model_card(classify, folder.resolve().name, location=folder.as_posix(), run=run, scores=scores)
        card.save(folder / "README.md")
        return scores

    def _class_weights(self, learnt: EmotionRows) -> Tensor | None:
        if self.class_weights is None:
            return None
        weights = self.class_weights.for_counts(learnt.label_counts())
        named = zip(self.splits.labels, weights.tolist(), strict=True)
        logger.info("class weights: %s", ", ".join(f"{label} {weight:.2f}" for label, weight in named))
        return weights

    def _scores_before(self) -> dict[str, dict[str, Any]]:
        """The validation scores of the trained model that the run started from, if it had all the labels."""
        start, labels = self.arguments.model, self.splits.labels
        if self.is_new_model or not set(labels) <= set(
            map(as_label, model_labels(start.model, revision=start.revision))
        ):
            return {}
        classify = emotion_pipeline(start.model, revision=start.revision, device=self.arguments.training.device)
        return {
            title: _with_interval(
                LabelledTurns(part.conversations, classify.logits(part.conversations), classify.labels), self.metric
            )
            for title, part in self.splits.titled("validation").items()
        }

    def _epochs(self) -> list[list[Conversation]]:
        """The conversations of each epoch that differs from the others, with their targets."""
        arguments, settings, parts = self.arguments, self.arguments.training, self.splits.parts
        sources = parts["train"] + parts["unlabelled"] + parts["rehearsal"]
        learnt = [with_targets(part, self.splits.labels, arguments) for part in sources]
        mixture = Mixture(learnt, arguments.tuning.typed_share, settings.seed)
        first = mixture.epoch(0)
        per_step = settings.train_batch_size * settings.gradient_accumulation_steps * settings.world_size
        count = settings.max_steps * per_step / len(first) if settings.max_steps > 0 else settings.num_train_epochs
        # A curriculum ranks the rows once, so they must stay the same.
        if not mixture.varies or arguments.curriculum.enabled:
            return [first]
        return [first, *map(mixture.epoch, range(1, min(math.ceil(count), MAX_DIFFERENT_EPOCHS)))]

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

    def _turn_metrics(self) -> Callable[[EvalPrediction], dict[str, float]]:
        """Trainer's `compute_metrics`: mean scores over the validation parts. `corpus_metric` picks the checkpoint."""
        scorer, parts = EmotionF1(self.splits.labels), self.splits.titled("validation")
        ends = np.cumsum([len(part.conversations) for part in parts.values()])[:-1]

        def compute(prediction: Any) -> dict[str, float]:
            by_part = zip(
                np.split(prediction.predictions.argmax(-1), ends), np.split(prediction.label_ids, ends), strict=True
            )
            each: list[Any] = [
                scorer.compute(predictions=predicted[gold != IGNORED_LABEL], references=gold[gold != IGNORED_LABEL])
                for predicted, gold in by_part
            ]
            scores = {name: fmean(own[name] for own in each) for name in each[0]}
            if len(parts) > 1:
                scores |= {f"{title}_{self.metric}": own[self.metric] for title, own in zip(parts, each, strict=True)}
            return {**scores, "corpus_metric": scores[self.selecting_metric]}

        return compute


def _targets(conversation: Conversation, labels: Sequence[str]) -> Tensor:
    shares = label_shares(conversation, labels)
    return shares.masked_fill(~shares.any(1, keepdim=True), IGNORED_LABEL)


def _with_interval(turns: LabelledTurns, metric: str) -> dict[str, Any]:
    report = report_with_intervals(turns, metric, 1)
    return {name: report[name] for name in (metric, "turns", "interval")}


def _headline(scores: dict[str, Any], metric: str, title: str) -> str:
    low, high = map(percent, scores["interval"])
    certainty = f"{scores['turns']:,} turns; 95% interval {low} to {high}"
    return f"{METRIC_NAMES[metric]} on {title}: {percent(scores[metric])} ({certainty})"
