"""The tasks by name, and which of them `--model` and `--task` ask for."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..pretrained.loading import model_kind
from .arguments import ModelArguments
from .commonsense.task import CometTask
from .emotion.task import EmotionTask
from .model_flags import Flags, check_flags
from .response.task import ResponseTask
from .task import Task

# A new model that could learn several of these learns the first.
TASKS: dict[str, type[Task]] = {task.name: task for task in (EmotionTask, ResponseTask, CometTask)}


def flags_by_model() -> dict[str, Flags]:
    """The flags of each kind of new model, for any of its tasks."""
    flags: dict[str, Flags] = {}
    for task in TASKS.values():
        for model, own in task.new_models().items():
            flags.setdefault(model, {}).update(own)
    return flags


def model_arguments(model: str, task: str | None, settings: Mapping[str, Any], revision: str | None) -> ModelArguments:
    """Fills in the task, and refuses settings that the model does not have."""
    if task is not None and task not in TASKS:
        raise InputError(f"--task is '{task}'; use {EmotionTask.name} or {ResponseTask.name}")
    learnable = [name for name, kind in TASKS.items() if model.lower() in kind.new_models()]
    if not learnable:
        if settings:
            raise InputError(
                f"--{next(iter(settings))} shapes a new model, but --model names a trained one; leave one of them out"
            )
        return ModelArguments(model, model_kind(model, task, revision=revision)[1], revision=revision)
    if revision is not None:
        raise InputError(f"--revision pins a trained --model on the Hub, and {model} is a new one; leave it out")
    arguments = ModelArguments(model.lower(), task or learnable[0], settings)
    able = TASKS[arguments.task].new_models()
    if arguments.task not in learnable:
        raise InputError(f"--model {model} cannot learn --task {task}; use --model {' or '.join(able)}")
    check_flags(arguments, able[arguments.model])
    return arguments
