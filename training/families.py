"""The model families that can be trained, and the model that a run starts from."""

from dataclasses import asdict
from typing import Any, Protocol

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from ..conversation import as_label
from ..errors import InputError
from ..pretrained.loading import explain_failure, load_emotion_model
from .arguments import ModelArguments, TuningArguments
from .family_compm import CoMPMFamily


class Family(Protocol):
    """All that the trainer knows about one `model_type`."""

    @property
    def head(self) -> str:
        """The name of the linear layer with a row per label."""
        ...

    @property
    def recurrent_parts(self) -> tuple[str, ...]:
        """The names of the modules that learn at `--memory_learning_rate`."""
        ...

    def build(self, arguments: ModelArguments, labels: list[str]) -> tuple[Any, Any]:
        """A new classifier and its processor."""
        ...

    def lora_parts(self, model: Any, arguments: ModelArguments) -> tuple[list[PreTrainedModel], list[str]]:
        """The encoders that get LoRA, and the names of the modules that train whole beside it."""
        ...

    def precompute(self, model: Any, processor: Any, rows: Dataset) -> Dataset:
        """The rows with whatever no training step changes already computed."""
        ...


FAMILIES: dict[str, Family] = {"compm": CoMPMFamily()}


def starting_model(arguments: ModelArguments, labels: list[str]) -> tuple[Family, Any, Any]:
    """A new model of a family, or a trained one with a head for `labels`, and its processor."""
    if arguments.task != "emotion":
        raise InputError(f"--task is '{arguments.task}'; the only task is emotion")
    if (family := FAMILIES.get(arguments.model.lower())) is not None:
        with explain_failure("cannot load the backbone from a folder or from huggingface.co"):
            return family, *family.build(arguments, labels)
    shaping = [name for name, value in asdict(arguments).items() if value is not None and name not in ("model", "task")]
    if shaping:
        raise InputError(f"--{shaping[0]} shapes a new model, but --model names a trained one; leave one of them out")
    model, processor = load_emotion_model(arguments.model)
    model.float().requires_grad_(True).eval()
    model.config.calibration_temperature = 1.0
    family = FAMILIES[model.config.model_type]
    _fit_head(model, family.head, labels)
    return family, model, processor


def with_lora(model: Any, family: Family, arguments: ModelArguments, tuning: TuningArguments) -> Any:
    encoders, whole = family.lora_parts(model, arguments)
    prefixes = [name for name, module in model.named_modules() if any(module is encoder for encoder in encoders)]
    layers = {
        name.rpartition(".")[2]
        for encoder in encoders
        for name, module in encoder.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D)
    }
    config = LoraConfig(
        r=tuning.lora_rank,
        lora_alpha=tuning.lora_alpha or 2 * tuning.lora_rank,
        lora_dropout=tuning.lora_dropout,
        target_modules=rf"({'|'.join(prefixes)})\.(.+\.)?({'|'.join(sorted(layers))})",
        modules_to_save=whole,
    )
    return get_peft_model(model, config)


@torch.no_grad()
def _fit_head(model: Any, head: str, labels: list[str]) -> None:
    """Gives the model a row for each of `labels`, keeping the rows of those that it already knows."""
    known = {as_label(name): index for index, name in model.config.id2label.items()}
    old = model.get_submodule(head)
    new = torch.nn.Linear(old.in_features, len(labels))
    new.weight.normal_(std=0.02)
    new.bias.zero_()
    for row, label in enumerate(labels):
        if label in known:
            new.weight[row], new.bias[row] = old.weight[known[label]], old.bias[known[label]]
    model.set_submodule(head, new)
    model.config.id2label = dict(enumerate(labels))
    model.config.label2id = {label: index for index, label in enumerate(labels)}
