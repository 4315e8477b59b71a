"""What a run does to learn commonsense: its trainer, and at the end its perplexities and card."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed

from ...errors import InputError
from ...hub.comet_card import comet_card
from ...models.base.token_rows import IGNORED_LABEL
from ...pretrained.loading import explain_failure
from ..arguments import Arguments, ModelArguments
from ..model_flags import Flags, LanguageModelSettings, flags_of
from ..task import Processor, Task
from ..trainer import ConversationTrainer
from .rows import CometRows
from .splits import EventSplits, read_event_splits
from .starting_model import new_comet

logger = logging.getLogger(__name__)


class CometTask(Task):
    name = "commonsense"

    splits: EventSplits

    def __init__(self, arguments: Arguments) -> None:
        if arguments.data.metric is not None:
            raise InputError("--metric applies to emotions only; a COMET's checkpoint is chosen by its loss")
        if arguments.tuning.lora_rank:
            raise InputError("--model comet trains all its weights; leave out --lora_rank")
        super().__init__(arguments)
        self.splits = read_event_splits(arguments.data, arguments.split_seed)

    @classmethod
    def new_models(cls) -> dict[str, Flags]:
        return {"comet": flags_of(LanguageModelSettings)}

    @classmethod
    def default_rate(cls, model: ModelArguments, lora: bool) -> float:
        return 6.25e-5

    def starting_model(self) -> tuple[Any, Processor]:
        with explain_failure("cannot load the backbone from a folder or from huggingface.co"):
            return new_comet(LanguageModelSettings(**self.arguments.model.settings))

    def trainer(self, model: Any, processor: Any, **common: Any) -> ConversationTrainer:
        train, validation = (
            CometRows(self.splits.events[split], processor, model.config, self.arguments.training.seed)
            for split in ("train", "validation")
        )
        return _CometTrainer(
            model=model,
            train_dataset=train,
            eval_dataset=validation,
            data_collator=train.collate,
            compute_metrics=_metrics,
            **common,
        )

    def assess(self, folder: Path, run: dict[str, Any]) -> dict[str, Any]:
        settings, tokenizer = self.arguments.training, AutoTokenizer.from_pretrained(folder)
        set_seed(settings.seed)
        before, _ = self.starting_model()
        after: Any = AutoModelForCausalLM.from_pretrained(folder)
        scores = {}
        for split, events in self.splits.events.items():
            if split != "train":
                rows = CometRows(events, tokenizer, after.config)
                start, end = (perplexity(model.to(settings.device).eval(), rows) for model in (before, after))
                scores[split] = {"perplexity_before": start, "perplexity": end}
                logger.info("%s perplexity: %.1f before training and %.1f after", split, start, end)
        comet_card(after, tokenizer, before.name_or_path, folder, run, scores).save(folder / "README.md")
        return scores


def perplexity(model: Any, rows: CometRows, batch_size: int = 8) -> float:
    """Per token of the inferences, their end tokens included."""
    batches = (rows.collate(rows.rows[start : start + batch_size]) for start in range(0, len(rows), batch_size))
    loss, tokens = sum(
        _row_losses(model, {name: tensor.to(model.device) for name, tensor in batch.items()}).sum(0).cpu().double()
        for batch in batches
    )  # pyright: ignore[reportGeneralTypeIssues]
    return math.exp(loss / tokens)


class _CometTrainer(ConversationTrainer):
    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        """Sums per row, in place of logits as wide as the vocabulary."""
        sums = _row_losses(model, self._prepare_inputs(inputs))
        return None, sums[:, 0], sums[:, 1]


@torch.no_grad()
def _row_losses(model: Any, batch: dict[str, Any]) -> Tensor:
    """Each row's summed loss and its number of labelled tokens."""
    labels = batch.pop("labels").roll(-1, 1)
    logits = model(**batch).logits.flatten(0, 1).float()
    losses = torch.nn.functional.cross_entropy(logits, labels.flatten(), reduction="none").view_as(labels)
    return torch.stack([losses.sum(1), (labels != IGNORED_LABEL).sum(1)], 1)


def _metrics(prediction: Any) -> dict[str, float]:
    loss = float(prediction.predictions.sum(dtype=np.float64) / prediction.label_ids.sum(dtype=np.float64))
    return {"loss": loss, "perplexity": float(np.exp(loss)), "corpus_metric": -loss}
