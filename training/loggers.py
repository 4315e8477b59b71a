"""Sends a run's final scores to TensorBoard and the other loggers of `--report_to`."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from transformers import Trainer
from transformers.integrations.integration_utils import get_reporting_integration_callbacks

from ..evaluation.seeds import flat_scores


class OpenLoggers:
    """Puts off the end of a trainer's loggers, at which most close their run, until the saved model is scored."""

    def __init__(self) -> None:
        self._held: list[tuple[Callable[..., Any], Callable[[], Any]]] = []

    def hold(self, trainer: Trainer) -> None:
        kinds = tuple(get_reporting_integration_callbacks(trainer.args.report_to))
        for callback in trainer.callback_handler.callbacks:
            if isinstance(callback, kinds):
                callback.on_train_end = partial(self._put_off, callback.on_log, callback.on_train_end)

    def log(self, scores: Mapping[str, Any]) -> None:
        """Logs what `scores.json` holds, at the last step."""
        logs = {
            f"{title if title.startswith('test') else title.replace('validation', 'eval_final')}_{name}": score
            for title, report in scores.items()
            for name, score in flat_scores(report).items()
        }
        for log, _ in self._held:
            log(logs=dict(logs))

    def close(self) -> None:
        while self._held:
            _, end = self._held.pop(0)
            end()

    def _put_off(self, log: Callable[..., Any], end: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        kwargs["optimizer"] = kwargs["lr_scheduler"] = None  # scoring needs their memory
        self._held.append((partial(log, *args, **kwargs), partial(end, *args, **kwargs)))


def finish_wandb_run() -> None:
    """Weights & Biases keeps its run open until the process ends, and would log the next seed into it."""
    if getattr(sys.modules.get("wandb"), "run", None) is not None:
        sys.modules["wandb"].finish()
