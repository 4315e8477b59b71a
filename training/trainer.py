"""`Trainer` for batches of conversations."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainerCallback

from ..models.base.file_modes import with_usual_modes
from .sharding import shard_by_layer


class RowsByEpoch(torch.utils.data.Dataset):
    """A dataset whose rows change with the epoch, which the trainer sets. Their number does not."""

    epoch = 0


class _EpochTeller(TrainerCallback):
    def __init__(self, rows: RowsByEpoch) -> None:
        self.rows = rows

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.rows.epoch = int(state.epoch or 0)


class _ReadableWeights(TrainerCallback):
    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.should_save:
            with_usual_modes(*Path(args.output_dir, f"checkpoint-{state.global_step}").glob("*.safetensors"))


class ConversationTrainer(Trainer):
    """Gives named parts of the model learning rates of their own."""

    def __init__(self, *args: Any, learning_rates: Mapping[str, float] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.learning_rates = learning_rates or {}
        if isinstance(self.train_dataset, RowsByEpoch):
            self.add_callback(_EpochTeller(self.train_dataset))
        self.add_callback(_ReadableWeights())
        if self.is_fsdp_enabled:
            assert self.model is not None
            shard_by_layer(self.accelerator, self.model)

    def autocast_smart_context_manager(self, *args: Any, **kwargs: Any) -> AbstractContextManager[Any]:
        if self.is_fsdp_enabled:
            return self.accelerator.autocast()
        return super().autocast_smart_context_manager(*args, **kwargs)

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
