"""Decides whether a run starts afresh or resumes, so that no earlier work is overwritten or mixed in."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..data.atomic import replacing
from ..errors import InputError
from ..evaluation.seeds import SCORES_FILE
from ..hub.card import NAMED_MODELS
from ..pretrained.loading import fingerprint
from .task import Task

RUN_FILE = "run.json"
# The names of all that a run writes into its folder or deletes from it, but for its features and earlier stages.
WRITTEN = (
    *(
        "*.py",
        "*.safetensors*",
        "*config.json",
        "*tokenizer*",
        "README.md",
        RUN_FILE,
        SCORES_FILE,
        "trainer_state.json",
    ),
    *("checkpoint-*", "confusion_*.png", "generations_*.jsonl", "chat_template.jinja"),
)
_LOCK_FILE = ".compm-lock"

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
_NOT_RECIPE = ("adapter_only", "cpu_threads", "feature_cache", "seeds")
# They change the final scores and not the model, so a run resumes with others.
_SCORED_ONLY = ("splits", "test_data")


def describe_run(task: Task) -> dict[str, Any]:
    """The settings and the splits' sizes, and a digest in place of the conversations."""
    arguments, splits, selected_by = task.arguments, task.splits, task.selected_by
    settings = {"model": arguments.model.model, "task": arguments.model.task, **arguments.model.settings}
    settings |= {name: value for name, value in asdict(arguments.tuning).items() if name not in _NOT_RECIPE}
    settings |= {name: getattr(arguments.training, name) for name in _RECIPE_FIELDS}
    if arguments.training.label_smoothing_factor:
        settings["label_smoothing_factor"] = arguments.training.label_smoothing_factor
    if arguments.model.revision is not None:
        settings["revision"] = arguments.model.revision
    settings["weights"] = _fingerprints(task)
    if arguments.curriculum.enabled:
        settings |= asdict(arguments.curriculum)
    settings |= {"metric": arguments.data.metric, "label_column": arguments.data.label_column}
    if arguments.training.load_best_model_at_end:
        named = arguments.training.metric_for_best_model
        settings["selected_by"] = selected_by if named == "corpus_metric" else named
    digests = {"data": splits.digest(), "test_data": hashlib.sha256(ascii(task.test_data()).encode()).hexdigest()}
    return json.loads(json.dumps({**settings, **digests, "splits": splits.describe()}))


def _fingerprints(task: Task) -> dict[str, str | None]:
    """Of every model that the run starts from or asks, so that it resumes on no other weights."""
    arguments, model = task.arguments, task.arguments.model
    sources = (*arguments.data.sources("train"), *arguments.data.sources("unlabelled"))
    names = [value for name, value in model.settings.items() if name in NAMED_MODELS and value.lower() != "none"]
    names += [*(arguments.tuning.teacher or ()), *(name for source in sources for name in source.teacher or ())]
    found = {name: fingerprint(name) for name in dict.fromkeys(names)}
    if model.model not in task.new_models():
        found[model.model] = fingerprint(model.model, model.task, model.revision)
    return found


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps any other run out of the folder. The system lifts the lock if this process is killed."""
    if folder.is_file():
        raise InputError(f"--output_dir {folder} is a file")
    is_new, lock = not folder.exists(), FileLock(folder / _LOCK_FILE, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {folder}; wait for it, or choose another --output_dir") from None
    except OSError as error:
        raise InputError(f"cannot write to --output_dir {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK_FILE).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def checkpoint_to_resume(folder: Path, run: dict[str, Any]) -> Path | None:
    """The latest whole checkpoint of this same run. A folder in which it would replace another's file is refused."""
    earlier = _earlier_run(folder)
    if (folder / SCORES_FILE).exists() or ((folder / "config.json").exists() and earlier is None):
        raise InputError(f"{folder} already holds a finished model; choose another --output_dir or delete it")
    at_risk = sorted(path.name for pattern in WRITTEN for path in folder.glob(pattern))
    if earlier is None:
        if at_risk:
            raise InputError(f"{folder} holds {at_risk[0]}, which the run could replace; choose another --output_dir")
        return None
    numbered = [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name)]
    whole = [path for path in numbered if is_whole(path)]
    if (whole or any(folder.glob("*.safetensors"))) and (changed := _changes(earlier, run)):
        raise InputError(
            f"{folder} holds an unfinished run with different {', '.join(changed)}; "
            "repeat its command to resume it, or choose another --output_dir"
        )
    return max(whole, key=lambda path: int(path.name.partition("-")[2]), default=None)


def is_finished(folder: Path, run: dict[str, Any]) -> bool:
    """Whether the folder holds the model of this very run."""
    earlier = _earlier_run(folder)
    return (folder / SCORES_FILE).exists() and earlier is not None and not _changes(earlier, run)


def check_same_run(folder: Path, run: dict[str, Any]) -> None:
    """Refuses a finished run whose scores cannot stand beside this one's."""
    earlier = _earlier_run(folder) or {}
    changed = _changes(earlier, run) + ["test data"] * (earlier.get("test_data") != run["test_data"])
    if changed:
        what = f"a run with different {', '.join(changed)}" if earlier else "another program's files"
        raise InputError(f"{folder} holds {what}; choose another --output_dir")


def _earlier_run(folder: Path) -> dict[str, Any] | None:
    """What `run.json` holds, if this package wrote it. Other programs use that name too."""
    earlier = read_json(folder / RUN_FILE)
    return earlier if {"model", "task", "data", "splits", "lora_rank"} <= set(earlier) else None


def _changes(earlier: dict[str, Any], run: dict[str, Any]) -> list[str]:
    changed = [name for name in earlier | run if name not in _SCORED_ONLY and run.get(name) != earlier.get(name)]
    return ["weights of the model, a backbone or a teacher" if name == "weights" else name for name in changed]


def read_json(path: Path) -> dict[str, Any]:
    """The file's object, or an empty one if it is missing or holds something else."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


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
