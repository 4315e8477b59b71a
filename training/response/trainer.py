"""`Trainer` for replies, with its rows."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...data.conversation import Conversation
from ...data.exchanges import exchanges_in
from ...evaluation.distractors import Distractors
from ...models.base.processing_base import ReplyProcessor
from ..trainer import ConversationTrainer, RowsByEpoch

# A long conversation becomes several rows, so that a step's size is bounded.
REPLIES_PER_ROW = 8


class ReplyRows(RowsByEpoch):
    """A row is a run of one conversation's replies. Distractors and the persona's order change with the epoch."""

    def __init__(
        self, conversations: Sequence[Conversation], processor: ReplyProcessor, distractors: int, seed: int
    ) -> None:
        by_conversation = list(map(exchanges_in, conversations))
        self.rows = [
            exchanges[start : start + REPLIES_PER_ROW]
            for exchanges in by_conversation
            for start in range(0, len(exchanges), REPLIES_PER_ROW)
        ]
        self.pool = Distractors(exchange for row in self.rows for exchange in row) if distractors else None
        self.processor, self.distractors, self.seed = processor, distractors, seed
        for exchanges in by_conversation:
            if exchanges[0].conversation.persona:
                processor.prompts(exchanges[:1])  # a persona that is too long is refused now, not hours into the run

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        draw = random.Random(f"{self.seed} {self.epoch} {index}")  # the same in every process and after a resume
        conversation = self.rows[index][0].conversation
        if persona := conversation.persona:
            conversation = replace(conversation, persona=tuple(draw.sample(persona, len(persona))))
        exchanges = [replace(exchange, conversation=conversation) for exchange in self.rows[index]]
        candidates = [self.pool.candidates(e, self.distractors, draw) if self.pool else [e.reply] for e in exchanges]
        return self.processor.encode_replies(exchanges, candidates, likelihoods=1)

    def collate(self, encoded: Sequence[dict[str, Any]]) -> dict[str, Tensor]:
        batch = dict(self.processor.collate(encoded))
        batch["replies_per_row"] = torch.tensor([len(row["candidate_counts"]) for row in encoded])
        if self.distractors:
            batch["choice_labels"] = torch.zeros(len(batch["candidate_mask"]), dtype=torch.long)
        return batch


class ReplyTrainer(ConversationTrainer):
    """Validation gives perplexity, Hits@1 and, as `corpus_metric`, minus the loss over all replies."""

    def __init__(self, *, model: Any, train_dataset: ReplyRows, **kwargs: Any) -> None:
        super().__init__(
            model=model,
            train_dataset=train_dataset,
            data_collator=train_dataset.collate,
            compute_metrics=self._reply_metrics,
            **kwargs,
        )
        self.ranks = model.config.has_choice_head
        self.lm_weight = model.config.lm_weight if self.ranks else 1.0

    def get_batch_samples(self, epoch_iterator: Iterator, num_batches: int, device: torch.device) -> Any:
        """Counts the step's replies for the classifier's loss, as `Trainer` counts its tokens."""
        batches, tokens = super().get_batch_samples(epoch_iterator, num_batches, device)
        replies = [batch.pop("replies_per_row").sum() for batch in batches]
        if self.ranks and batches:
            total: Any = self.accelerator.reduce(torch.stack(replies).sum().to(device), "sum")
            for batch in batches:
                batch["num_choices_in_batch"] = total
        return batches, tokens

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Sums per dataset row, which is the unit in which Accelerate drops repeats."""
        inputs = self._prepare_inputs(inputs)
        sizes = inputs.pop("replies_per_row")
        output = model(**inputs)
        columns = [-output.log_likelihoods[:, 0], output.token_counts[:, 0]]
        if self.ranks:
            choices = output.choice_logits
            columns += [-choices.log_softmax(1)[:, 0], (choices[:, 1:] < choices[:, :1]).all(1).float()]
        sums = torch.stack([part.sum(0) for part in torch.stack(columns, 1).split(sizes.tolist())])
        return None, sums, sizes

    def _reply_metrics(self, prediction: Any) -> dict[str, float]:
        losses, tokens, *choices = prediction.predictions.sum(0, dtype=np.float64)
        replies = prediction.label_ids.sum()
        loss, scores = self.lm_weight * losses / tokens, {"perplexity": float(np.exp(losses / tokens))}
        if choices:
            loss += choices[0] / replies
            scores["hits_at_1"] = float(choices[1] / replies)
        return {"loss": float(loss), **scores, "corpus_metric": -float(loss)}
