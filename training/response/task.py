"""What a run does to learn replies: its trainer, and at the end its scores, generations and card."""

import logging
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...evaluation.reply_evaluation import evaluate_replies, write_generations
from ...evaluation.reply_scores import REPLY_SCORE_NAMES, shown_score
from ...hub.card import model_card
from ...models.base.configuration_base import RESPONSE
from ...models.base.processing_base import ReplyProcessor
from ...pretrained.loading import response_pipeline
from ..arguments import Arguments
from ..conversation_task import ConversationTask
from ..splits import Splits
from .trainer import ReplyRows, ReplyTrainer

logger = logging.getLogger(__name__)

DISTRACTORS = 3


class ResponseTask(ConversationTask):
    name = RESPONSE

    def __init__(self, arguments: Arguments, splits: Splits | None = None) -> None:
        if arguments.data.metric is not None:
            raise InputError("--metric applies to emotions only; a reply model's checkpoint is chosen by its loss")
        if arguments.data.sample < 0:
            raise InputError("--sample must be 0 or more")
        super().__init__(arguments, splits)

    def trainer(self, model: Any, processor: ReplyProcessor, **common: Any) -> ReplyTrainer:
        distractors = self.arguments.tuning.distractors
        if distractors is None:
            distractors = DISTRACTORS if model.config.has_choice_head else 0
        elif distractors < 1 or not model.config.has_choice_head:
            raise InputError("--distractors applies to transfertransfo only, and must be 1 or more")
        train, validation = (
            ReplyRows(conversations, processor, distractors, self.arguments.training.seed)
            for conversations in (self.splits.train, self.splits.validation)
        )
        return ReplyTrainer(model=model, train_dataset=train, eval_dataset=validation, **common)

    def assess(self, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        """Scores the saved folder, as `compm evaluate` would, and writes its replies and its card."""
        respond = response_pipeline(folder, device=self.arguments.training.device)
        scores = {}
        for kind in ("validation", "test"):
            for split, part in self.splits.titled(kind).items():
                logger.info("Scoring the %s replies", split)
                scores[split], generations = evaluate_replies(
                    respond, part.conversations, sample=self.arguments.data.sample
                )
                write_generations(folder / f"generations_{split}.jsonl", generations)
                shown = (
                    f"{title} {shown_score(name, scores[split][name])}"
                    for name, title in REPLY_SCORE_NAMES.items()
                    if name in scores[split]
                )
                logger.info("%s: %s", split, ", ".join(shown))
        card = model_card(respond, folder.resolve().name, location=folder.as_posix(), run=run, scores=scores)
        card.save(folder / "README.md")
        return scores
