"""Decides whether a run starts afresh or resumes, so that no earlier work is overwritten or mixed in."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..data.atomic import replacing
from ..errors import InputError
from ..pretrained.bundle import BUNDLES
from ..pretrained.loading import DEFAULT_MODEL
from .task import Task

RUN_FILE = "run.json"
SCORES_FILE = "scores.json"

# The TrainingArguments that change what is learnt. The others may differ when a run resumes.
_RECIPE_FIELDS = (
    "learning_rate",
    "lr_scheduler_type",
    "warmup_steps",
    "num_train_epochs",
    "max_steps",
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "world_size",
    "optim",
    "weight_decay",
    "max_grad_norm",
    "seed",
    "bf16",
    "metric_for_best_model",
)
_NOT_RECIPE = ("cpu_threads", "feature_cache")


def describe_run(task: Task) -> dict[str, Any]:
    """The settings and the splits' sizes, and a digest in place of the conversations."""
    arguments, splits, selected_by = task.arguments, task.splits, task.selected_by
    settings = {"model": arguments.model.model, "task": arguments.model.task, **arguments.model.settings}
    settings |= {name: value for name, value in asdict(arguments.tuning).items() if name not in _NOT_RECIPE}
    settings |= {name: getattr(arguments.training, name) for name in _RECIPE_FIELDS}
    if DEFAULT_MODEL in (arguments.model.model, *(arguments.tuning.teacher or ())):
        settings["bundled_weights"] = BUNDLES[arguments.model.task].digest()
    if arguments.curriculum.enabled:
        settings |= asdict(arguments.curriculum)
    settings |= {"metric": arguments.data.metric, "label_column": arguments.data.label_column}
    if arguments.training.load_best_model_at_end:
        named = arguments.training.metric_for_best_model
        settings["selected_by"] = selected_by if named == "corpus_metric" else named
    return json.loads(json.dumps({**settings, "data": splits.digest(), "splits": splits.describe()}))


def checkpoint_to_resume(folder: Path, run: dict[str, Any]) -> Path | None:
    """The latest whole checkpoint of this same run. A folder that holds anything else's model is refused."""
    if folder.is_file():
        raise InputError(f"--output_dir {folder} is a file")
    started_here = (folder / RUN_FILE).exists()
    if (folder / SCORES_FILE).exists() or ((folder / "config.json").exists() and not started_here):
        raise InputError(f"{folder} already holds a finished model; choose another --output_dir or delete it")
    numbered = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    whole = [path for path in numbered if is_whole(path)]
    if not started_here and (whole or any(folder.glob("*.py")) or (folder / "README.md").exists()):
        raise InputError(f"{folder} holds files that the model's would overwrite; choose another --output_dir")
    if not whole:
        return None
    if changed := _changes(folder, run):
        raise InputError(
            f"{folder} holds an unfinished run with different {', '.join(changed)}; "
            "repeat its command to resume it, or choose another --output_dir"
        )
    return max(whole, key=lambda path: int(path.name.partition("-")[2]))


def is_finished(folder: Path, run: dict[str, Any]) -> bool:
    """Whether the folder holds the model of this very run."""
    return (folder / SCORES_FILE).exists() and (folder / RUN_FILE).exists() and not _changes(folder, run)


def _changes(folder: Path, run: dict[str, Any]) -> list[str]:
    earlier = json.loads((folder / RUN_FILE).read_text(encoding="utf-8"))
    return [name for name in earlier | run if name != "splits" and run.get(name) != earlier.get(name)]


def write_json(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def is_whole(checkpoint: Path) -> bool:
    """Whether the checkpoint has its state, which Trainer writes last."""
    try:
        json.loads((checkpoint / "trainer_state.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return False
    return True
