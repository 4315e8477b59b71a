"""`Trainer` for any model that gives logits per turn. It learns a share per label, under any curriculum."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Sampler
from transformers import BatchFeature

from ...models.base.modeling_base import step_mean, turn_loss
from ...models.base.processing_base import EmotionProcessor, Encoded
from ...models.base.token_rows import IGNORED_LABEL
from ..trainer import ConversationTrainer, RowsByEpoch
from .curriculum import Curriculum
from .losses import ContrastiveTerm


class EmotionRows(RowsByEpoch):
    """The rows of each epoch. A run of more epochs than there are starts again with the first."""

    def __init__(self, epochs: list[list[Encoded]]) -> None:
        self.epochs = epochs

    def __len__(self) -> int:
        return len(self.epochs[0])

    def __getitem__(self, index: int) -> Encoded:
        return self.epochs[self.epoch % len(self.epochs)][index]

    def label_counts(self) -> Tensor:
        """How many turns of each label an epoch holds on average. A graded turn counts by its shares."""
        counts = [row["targets"].clamp(min=0).sum(0) for epoch in self.epochs for row in epoch]
        return torch.stack(counts).sum(0) / len(self.epochs)


class EmotionTrainer(ConversationTrainer):
    """Training rows hold (turns, labels) `targets`, -100 where unlabelled, and validation rows hold `labels`.

    Under a curriculum an epoch keeps its usual length, so a run has the steps and the learning rates of any other.
    """

    def __init__(
        self,
        *,
        model: Any,
        processing_class: EmotionProcessor,
        curriculum: Curriculum | None,
        class_weights: Tensor | None = None,
        contrastive_weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        collate = partial(_collate, processing_class)
        super().__init__(
            model, processing_class=processing_class, data_collator=collate, compute_loss_func=self._loss, **kwargs
        )
        self.curriculum, self.class_weights = curriculum, class_weights
        self.contrastive = ContrastiveTerm(model.classifier, contrastive_weight) if contrastive_weight else None
        if self.contrastive is not None:
            self.add_callback(self.contrastive)

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if self.contrastive is not None and resume_from_checkpoint:
            self.contrastive.load(Path(resume_from_checkpoint))
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def save_model(self, output_dir: str | None = None, *args: Any, **kwargs: Any) -> None:
        super().save_model(output_dir, *args, **kwargs)
        if self.contrastive is not None and output_dir is not None and self.args.should_save:
            self.contrastive.save(Path(output_dir))

    def _get_train_sampler(self, *args: Any, **kwargs: Any) -> Sampler | None:
        if self.curriculum is not None and self.curriculum.buckets:
            return _Draws(self, self.curriculum)
        return super()._get_train_sampler(*args, **kwargs)

    def _loss(self, outputs: Any, labels: Tensor, num_items_in_batch: Tensor | int | None = None) -> Tensor:
        if not labels.is_floating_point():
            return turn_loss(outputs.logits, labels, num_items_in_batch)
        labelled = labels[..., 0] != IGNORED_LABEL
        shares = labels[labelled].float()
        # The weights come before any softening, or a rare label would swell in the target of every other.
        weighted = shares if self.class_weights is None else shares * self.class_weights.to(shares)
        total = torch.nn.functional.cross_entropy(
            outputs.logits[labelled].float(), self._softened(weighted), reduction="sum"
        )
        if self.contrastive is not None:
            total = total + (weighted * self.contrastive.turn_losses(labelled, shares)).sum()
        # Trainer has counted every share of every turn.
        return labels.shape[-1] * step_mean(total, shares.numel(), num_items_in_batch)

    def _softened(self, targets: Tensor) -> Tensor:
        """Under the curriculum and label smoothing. Each turn's total stays the same."""
        if self.curriculum is not None:
            softening = self.curriculum.targets(self.state.global_step / self.state.max_steps)
            targets = targets @ torch.from_numpy(softening).to(targets)
        return targets.lerp(targets.mean(1, keepdim=True), self.args.label_smoothing_factor)


def _collate(processor: EmotionProcessor, rows: list[Encoded]) -> BatchFeature:
    batch = processor.collate(rows)
    if "targets" in rows[0]:
        batch["labels"] = pad_sequence([row["targets"] for row in rows], batch_first=True, padding_value=IGNORED_LABEL)
    return batch


class _Draws(Sampler[int]):
    """The current epoch's part of the curriculum's order. Accelerate deals it out to the processes."""

    def __init__(self, trainer: EmotionTrainer, curriculum: Curriculum) -> None:
        self.trainer, self.curriculum = trainer, curriculum

    def __len__(self) -> int:
        return sum(map(len, self.curriculum.buckets))

    def __iter__(self) -> Iterator[int]:
        settings, state = self.trainer.args, self.trainer.state
        per_step = settings.train_batch_size * settings.gradient_accumulation_steps * settings.world_size
        total = round(len(self) * state.max_steps / math.ceil(len(self) / per_step))
        seed = settings.seed if settings.data_seed is None else settings.data_seed
        start = int(state.epoch or 0) * len(self)
        return islice(self.curriculum.draws(total, seed), start, start + len(self))
