"""The model families that can be trained, and the model that a run starts from."""

from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers.pytorch_utils import Conv1D

from ..configuration_base import EMOTION, RESPONSE, label_fields
from ..conversation import as_label
from ..errors import InputError
from ..pretrained.loading import explain_failure, load_model, model_kind
from .family import Family
from .family_comet import COMMONSENSE, CometFamily
from .family_compm import CoMPMFamily
from .family_cosmic import CosmicFamily
from .family_gsn import GSNEmotionFamily, GSNResponseFamily
from .family_transfertransfo import TransferTransfoFamily
from .flags import ModelArguments, TuningArguments

# Per `model_type` and task. A family's first task is its default.
FAMILIES: dict[str, dict[str, Family]] = {
    "compm": {EMOTION: CoMPMFamily()},
    "cosmic": {EMOTION: CosmicFamily()},
    "gsn": {EMOTION: GSNEmotionFamily(), RESPONSE: GSNResponseFamily()},
    "transfertransfo": {RESPONSE: TransferTransfoFamily()},
    "comet": {COMMONSENSE: CometFamily()},
}


def find_family(arguments: ModelArguments) -> Family:
    """The family that `--model` and `--task` name. It fills in the task."""
    if arguments.task not in (None, EMOTION, RESPONSE, COMMONSENSE):
        raise InputError(f"--task is '{arguments.task}'; use {EMOTION} or {RESPONSE}")
    if (tasks := FAMILIES.get(arguments.model.lower())) is not None:
        arguments.task = arguments.task or next(iter(tasks))
        if arguments.task not in tasks:
            able = " or ".join(name for name, tasks in FAMILIES.items() if arguments.task in tasks)
            raise InputError(f"--model {arguments.model} cannot learn --task {arguments.task}; use --model {able}")
        return tasks[arguments.task]
    if arguments.task == COMMONSENSE:
        raise InputError(f"--task {COMMONSENSE} needs --model comet; name the model to start from with --backbone")
    if shaping := list(arguments.shaping()):
        raise InputError(f"--{shaping[0]} shapes a new model, but --model names a trained one; leave one of them out")
    config, arguments.task = model_kind(arguments.model, arguments.task)
    return FAMILIES[config.model_type][arguments.task]


def starting_model(family: Family, arguments: ModelArguments, splits: Any) -> tuple[Any, Any]:
    """A new model, or a trained one with a head for the data's labels, and its processor."""
    if arguments.model.lower() in FAMILIES:
        with explain_failure("cannot load the backbone from a folder or from huggingface.co"):
            return family.build(arguments, splits)
    model, processor = load_model(arguments.model, arguments.task)
    model.float().requires_grad_(True).eval()
    if arguments.task == EMOTION:
        model.config.calibration_temperature = 1.0
        _fit_classifier(model, splits.labels)
    return model, processor


def with_lora(model: Any, family: Family, arguments: ModelArguments, tuning: TuningArguments) -> Any:
    encoders, whole = family.lora_parts(model, arguments)
    prefixes = [name for name, module in model.named_modules() if any(module is encoder for encoder in encoders)]
    layers = {
        name.rpartition(".")[2]: module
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
        fan_in_fan_out=all(isinstance(module, Conv1D) for module in layers.values()),
    )
    return get_peft_model(model, config)


@torch.no_grad()
def _fit_classifier(model: Any, labels: list[str]) -> None:
    """Gives the model a row for each of `labels`, keeping the rows of those that it already knows."""
    known = {as_label(name): index for index, name in model.config.id2label.items()}
    old = model.classifier
    new = torch.nn.Linear(old.in_features, len(labels))
    new.weight.normal_(std=0.02)
    new.bias.zero_()
    for row, label in enumerate(labels):
        if label in known:
            new.weight[row], new.bias[row] = old.weight[known[label]], old.bias[known[label]]
    model.classifier = new
    model.config.update(label_fields(labels))
