"""Parses training's flags, and recipes that supply their defaults."""

import argparse
import difflib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import torch
import yaml
from transformers import HfArgumentParser, TrainingArguments

from ..data.text import read_text
from ..errors import InputError
from ..hub.upload import Upload
from ..models.base.configuration_base import EMOTION, RESPONSE
from ..models.base.settings import setting
from .arguments import Arguments, CurriculumArguments, DataArguments, ModelArguments, TuningArguments
from .model_flags import joined_flags
from .tasks import TASKS, flags_by_model, model_arguments

# Where `TrainingArguments`' own defaults do not suit a batch of conversations.
_DEFAULTS = {
    "per_device_train_batch_size": 4,
    "warmup_steps": 0.1,
    "weight_decay": 0.01,
    "eval_strategy": "epoch",
    "save_strategy": "epoch",
    "save_total_limit": 2,
    "load_best_model_at_end": True,
    "logging_steps": 50,
    "report_to": "none",
    "learning_rate": None,
    "metric_for_best_model": "corpus_metric",
    "ddp_find_unused_parameters": False,
}

_LISTS = ("train_file", "validation_file", "test_file", "unlabelled_file", "teacher", "seeds")


@dataclass
class _ModelChoice:
    model: str = setting(
        "compm", "A family (compm, cosmic, gsn, transfertransfo), comet, a checkpoint's folder or Hub id, or 'default'."
    )
    task: str | None = setting(
        None, "emotion or response. By default the model's own, and emotion if it could be either."
    )
    revision: str | None = setting(None, "The branch, tag or commit of a --model on the Hub.")


class _Parser(HfArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def parse_arguments(argv: Sequence[str]) -> Arguments:
    """Reads `[RECIPE.yaml] [--flag value ...]`. Flags override the recipe."""
    model_flags = joined_flags(flags_by_model())
    types: Any = (_ModelChoice, model_flags, TuningArguments, CurriculumArguments, DataArguments, TrainingArguments)
    parser = _Parser(types, usage="compm train | train.py  [RECIPE.yaml] [--flag value ...]", allow_abbrev=False)
    # Without this, bf16 is refused on a machine that has only a CPU.
    parser.set_defaults(**_DEFAULTS, use_cpu=not torch.accelerator.is_available())
    flags = list(argv)
    recipe = _recipe_flags(Path(flags.pop(0)), parser) if flags and not flags[0].startswith("-") else []
    namespace, unknown = parser.parse_known_args(recipe + flags)
    if unknown:
        flag = unknown[0].partition("=")[0]  # its value could be a token
        raise InputError(f"unknown flag {flag}{_suggestion(flag.lstrip('-'), parser)}")

    # A list of files, teachers or seeds on the command line replaces the recipe's, and does not add to it.
    own_lists = {name: value for name, value in vars(parser.parse_args(flags)).items() if name in _LISTS and value}
    values = vars(namespace) | own_lists
    if any(flag.partition("=")[0] == "--seed" for flag in flags):
        if "seeds" in own_lists:
            raise InputError("give --seed for one run or --seeds for several, not both")
        values["seeds"] = None
    if values["seeds"]:
        _check_seeds(values)
    if not values["output_dir"]:
        raise InputError("name a folder for the trained model with --output_dir")
    if values["lora_rank"] < 0:
        raise InputError("--lora_rank must be 0 or more")
    upload = None
    if values["push_to_hub"]:
        repository = values["hub_model_id"] or Path(values["output_dir"]).resolve().name
        private = values["hub_private_repo"] is not False
        upload = Upload(repository, private, values["hub_token"], values["hub_revision"])
    # Only a checkpoint that has been scored can be the best one.
    if values["save_strategy"] == "steps" and values["eval_strategy"] == "epoch":
        values |= {"eval_strategy": "steps", "eval_steps": values["save_steps"]}
    elif values["eval_strategy"] == "steps" and values["save_strategy"] == "epoch":
        values |= {"save_strategy": "steps", "save_steps": values["eval_steps"] or values["logging_steps"]}
    elif "no" in (values["eval_strategy"], values["save_strategy"]):
        values["load_best_model_at_end"] = False
    # Trainer's own push would send the whole output folder, and it writes its arguments into every checkpoint.
    values |= {"push_to_hub": False, "hub_token": None, "remove_unused_columns": False, "label_names": ["labels"]}
    values["dataloader_pin_memory"] &= not values["use_cpu"]
    try:
        choice, shaping, tuning, curriculum, data, training = parser.parse_dict(values)
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from None
    settings = {name: value for name, value in vars(shaping).items() if value is not None}
    model = model_arguments(choice.model, choice.task, settings, choice.revision)
    if curriculum.enabled and model.task != EMOTION:
        raise InputError("--curriculum applies to emotion models only")
    if tuning.distractors is not None and model.task != RESPONSE:
        raise InputError("--distractors applies to transfertransfo only")
    _check_mixture(model, tuning, data)
    _check_losses(model, tuning)
    if training.learning_rate is None:
        training.learning_rate = TASKS[model.task].default_rate(model, lora=tuning.lora_rank > 0)
    return Arguments(model, tuning, curriculum, data, training, upload)


def _check_seeds(values: dict[str, Any]) -> None:
    seeds = values["seeds"]
    if len(set(seeds)) < len(seeds) or not all(0 <= seed < 2**32 for seed in seeds):
        raise InputError(f"--seeds must differ from each other, and lie between 0 and {2**32 - 1}")
    if values["push_to_hub"]:
        raise InputError("--seeds makes several models; leave out --push_to_hub, and upload one with compm push")
    if values["resume_from_checkpoint"]:
        raise InputError("each of --seeds resumes from its own folder; leave out --resume_from_checkpoint")


def _check_losses(model: ModelArguments, tuning: TuningArguments) -> None:
    if model.task != EMOTION and (tuning.class_weights or tuning.contrastive_weight):
        raise InputError("--class_weights and --contrastive_weight apply to emotion models only")
    if not 0 <= (tuning.contrastive_weight or 0) < math.inf:
        raise InputError(f"--contrastive_weight is {tuning.contrastive_weight}; it must be 0 or more")


def _check_mixture(model: ModelArguments, tuning: TuningArguments, data: DataArguments) -> None:
    learnt, unlabelled = data.sources("train"), data.sources("unlabelled")
    for source in (*data.sources("validation"), *data.sources("test")):
        if unused := [name for name in source.own_settings() if name != "labels" and name not in source.reading]:
            raise InputError(
                f"{source.path}: {unused[0]} applies to the files that are learnt, not to one that is scored"
            )
    if model.task != EMOTION:
        if tuning.teacher or tuning.typed_share or tuning.label_odds or unlabelled:
            raise InputError(
                "--teacher, --unlabelled_file, --typed_share and --label_odds apply to emotion models only"
            )
        if unused := [name for source in learnt for name in source.own_settings() if name not in source.reading]:
            raise InputError(f"a file's {unused[0]} applies to emotion models only")
    needs_teacher = [*unlabelled, *(source for source in learnt if source.teacher_weight)]
    if not tuning.teacher and (tuning.teacher_weight is not None or not all(s.teacher for s in needs_teacher)):
        raise InputError("--teacher_weight and --unlabelled_file need a --teacher")
    for name in ("teacher_weight", "typed_share"):
        if not 0 <= (getattr(tuning, name) or 0) <= 1:
            raise InputError(f"--{name} is {getattr(tuning, name)}; it must lie between 0 and 1")


def _recipe_flags(path: Path, parser: argparse.ArgumentParser) -> list[str]:
    """A recipe as flags, so that its values get the same checks and `1e-4`, which YAML reads as text, is a number."""
    try:
        recipe = yaml.safe_load(read_text(path, None)) or {}
    except (OSError, yaml.YAMLError, InputError) as error:
        raise InputError(f"cannot read the recipe {path}: {' '.join(str(error).split())}") from None
    if not isinstance(recipe, dict):
        raise InputError(f"the recipe {path} must hold 'name: value' lines")
    known = vars(parser.parse_args([]))
    flags = []
    for key, value in recipe.items():
        if key not in known:
            raise InputError(f"the recipe {path} has an unknown key '{key}'{_suggestion(str(key), parser)}")
        if isinstance(value, list):
            flags += [f"--{key}", *map(_flag_value, value)]
        elif isinstance(value, bool) and key.endswith("_strategy"):
            flags.append(f"--{key}={'yes' if value else 'no'}")  # YAML reads a bare `no` as false
        elif value is not None:
            flags.append(f"--{key}={_flag_value(value)}")
    return flags


def _flag_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else str(value)


def _suggestion(name: str, parser: argparse.ArgumentParser) -> str:
    close = difflib.get_close_matches(name, vars(parser.parse_args([])), n=1)
    return f"; did you mean {close[0]}?" if close else ""
