"""`Trainer` for batches of conversations."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from transformers import EvalPrediction, Trainer

from ..processing_compm import IGNORED_LABEL
from .metrics import EmotionF1
from .scores import selection_metric


class ConversationTrainer(Trainer):
    """Gives named parts of the model learning rates of their own."""

    def __init__(self, *args: Any, learning_rates: Mapping[str, float] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.learning_rates = learning_rates or {}

    def create_optimizer(self, model: Any = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            model = self.model if model is None else model
            decayed = set(self.get_decay_parameter_names(model))
            groups: dict[tuple[float, float], list[torch.Tensor]] = {}
            for name, parameter in model.named_parameters():
                if parameter.requires_grad:
                    own_rates = (self.learning_rates[part] for part in name.split(".") if part in self.learning_rates)
                    decay = self.args.weight_decay if name in decayed else 0.0
                    groups.setdefault((next(own_rates, self.args.learning_rate), decay), []).append(parameter)
            optimizer, settings = self.get_optimizer_cls_and_kwargs(self.args, model)
            self.optimizer = optimizer(
                [{"params": members, "lr": rate, "weight_decay": decay} for (rate, decay), members in groups.items()],
                **settings,
            )
        assert self.optimizer is not None
        return self.optimizer


def turn_metrics(labels: list[str], metric: str) -> Callable[[EvalPrediction], dict[str, float]]:
    """Trainer's `compute_metrics`. Its `corpus_metric` is what chooses the best checkpoint."""
    scorer = EmotionF1(labels)

    def compute(prediction: Any) -> dict[str, float]:
        labelled = prediction.label_ids != IGNORED_LABEL
        scores: Any = scorer.compute(
            predictions=prediction.predictions.argmax(-1)[labelled], references=prediction.label_ids[labelled]
        )
        return {**scores, "corpus_metric": scores[selection_metric(metric)]}

    return compute
