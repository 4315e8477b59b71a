"""A training run, from flags to a loadable folder."""

import gc
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from datasets import disable_progress_bars
from safetensors import SafetensorError
from transformers import TrainingArguments, set_seed

from ..data.conversation import printable
from ..errors import InputError
from ..evaluation.seeds import SCORES_FILE
from ..models.base.file_modes import with_usual_modes
from .arguments import Arguments
from .command_line import parse_arguments
from .loggers import OpenLoggers, finish_wandb_run
from .lora import halve_frozen_layers, save_adapter
from .run_folder import (
    RUN_FILE,
    checkpoint_to_resume,
    describe_run,
    is_finished,
    is_whole,
    locked,
    write_json,
)
from .seeds import report_seeds, unfinished_seeds
from .task import Processor, Task
from .tasks import TASKS
from .trainer import ConversationTrainer

logger = logging.getLogger(__name__)

_FULL_DISK = re.compile(
    "No space left|not enough space|quota exceeded|file write failed|unexpected pos \\d", re.IGNORECASE
)


def main(argv: Sequence[str] | None = None) -> None:
    """What `train.py` and `compm train` run."""
    logging.basicConfig(format="%(message)s")
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        logging.getLogger("compm").setLevel(logging.INFO if arguments.training.should_log else logging.ERROR)
        if not arguments.training.should_log or arguments.training.disable_tqdm:
            disable_progress_bars()
        train(arguments)
    except InputError as error:
        # A message may quote the user's file.
        sys.exit("compm: " + printable(str(error)))


def train(arguments: Arguments) -> None:
    settings, folder = arguments.training, arguments.output_dir
    if arguments.upload is not None and settings.should_save:
        arguments.upload.check()
    _prepare_devices(settings, arguments.tuning.cpu_threads)
    task = read_task(arguments)
    with _own_folder(arguments), _explaining_a_full_disk(folder):
        (_train_each_seed if arguments.tuning.seeds else _train_in_stages)(task)
    if arguments.upload is not None and settings.should_save:
        logger.info("Uploaded to %s", arguments.upload.send(folder))


def _own_folder(arguments: Arguments) -> AbstractContextManager[None]:
    return locked(arguments.output_dir) if arguments.training.should_save else nullcontext()


def _train_each_seed(task: Task) -> None:
    for seeded in unfinished_seeds(task):
        logger.info("Seed %d", seeded.arguments.training.seed)
        with _own_folder(seeded.arguments):
            _train_in_stages(seeded)
        finish_wandb_run()
        gc.collect()  # a trainer refers to itself, so its model and optimizer would outlast it
        PartialState().wait_for_everyone()
    if task.arguments.training.should_save:
        report_seeds(task.arguments.output_dir)


def _train_in_stages(task: Task) -> None:
    settings, folder, run = task.arguments.training, task.arguments.output_dir, describe_run(task)
    checkpoint = checkpoint_to_resume(folder, run)
    if settings.resume_from_checkpoint and settings.resume_from_checkpoint.lower() not in ("true", "last"):
        checkpoint = Path(settings.resume_from_checkpoint)
        if not is_whole(checkpoint):
            raise InputError(f"--resume_from_checkpoint {checkpoint} is not a whole checkpoint")

    *earlier, last = task.stages()
    for stage in earlier:
        _finish_stage(stage)
    _fit_and_save(last, run, checkpoint)


@contextmanager
def _explaining_a_full_disk(folder: Path) -> Iterator[None]:
    """Gives one line where the system, safetensors and torch each raise an error of their own."""
    try:
        yield
    except (OSError, RuntimeError, SafetensorError) as error:
        if not _FULL_DISK.search(str(error)):
            raise
        raise InputError(f"the disk is full; make room, and repeat the command to resume the run in {folder}") from None


def read_task(arguments: Arguments) -> Task:
    with arguments.training.main_process_first(desc="reading the data"):  # the others find a dataset in its cache
        task = TASKS[arguments.model.task](arguments)
    for split, sizes in task.splits.describe().items():
        logger.info("%s: %s", split, ", ".join(f"{n} {unit}" for unit, n in sizes.items() if isinstance(n, int)))
    return task


def build_trainer(task: Task) -> ConversationTrainer:
    settings = task.arguments.training
    with settings.main_process_first(desc="loading the model"):
        model, processor = _starting_point(task)
    model.to(settings.device)
    if settings.bf16 and settings.world_size == 1:
        halve_frozen_layers(model)
    logger.info("Training %s parameters", f"{sum(p.numel() for p in model.parameters() if p.requires_grad):,}")
    rates = task.learning_rates(model)
    return task.trainer(model, processor, args=settings, processing_class=processor, learning_rates=rates)


def _finish_stage(task: Task) -> None:
    folder, run = task.arguments.output_dir, describe_run(task)
    if is_finished(folder, run):
        logger.info("The stage in %s is already done", folder)
    else:
        _fit_and_save(task, run, checkpoint_to_resume(folder, run))
    PartialState().wait_for_everyone()


def _fit_and_save(task: Task, run: dict[str, Any], checkpoint: Path | None) -> None:
    folder = task.arguments.output_dir
    with closing(OpenLoggers()) as loggers:
        weights = _trained_weights(task, run, checkpoint, loggers)
        if task.arguments.training.should_save:
            _save_model(task, weights, run)
            del weights
            scores = task.assess(folder, run)
            write_json(folder / SCORES_FILE, scores)  # last, because it marks the run as finished
            loggers.log(scores)
            logger.info("The model and its scores are in %s", folder)


def _save_model(task: Task, weights: Any, run: dict[str, Any]) -> None:
    """A new model takes the weights, because the trained one may be sharded over the processes."""
    folder, (model, processor) = task.arguments.output_dir, _starting_point(task)
    trained = {name: weights[name] for name, weight in model.named_parameters() if weight.requires_grad}
    model.load_state_dict(trained, strict=False)
    if task.arguments.tuning.adapter_only:
        save_adapter(model, folder, run["weights"])
    else:
        (model.merge_and_unload() if task.arguments.tuning.lora_rank else model).save_pretrained(folder)
    processor.save_pretrained(folder)
    with_usual_modes(*folder.glob("*.safetensors"))


def _starting_point(task: Task) -> tuple[Any, Processor]:
    set_seed(task.arguments.training.seed)
    return task.starting_model()


def _trained_weights(task: Task, run: dict[str, Any], checkpoint: Path | None, loggers: OpenLoggers) -> Any:
    """The best checkpoint's weights, whole on the main process."""
    trainer, settings = build_trainer(task), task.arguments.training
    if settings.should_save:
        write_json(task.arguments.output_dir / RUN_FILE, run)
    if checkpoint is not None:
        logger.info("Resuming from %s", checkpoint)
    loggers.hold(trainer)
    trainer.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))
    trainer.save_state()
    weights = trainer.accelerator.get_state_dict(trainer.model)
    trainer.accelerator.wait_for_everyone()
    return weights


def _prepare_devices(settings: TrainingArguments, cpu_threads: int | None) -> None:
    if settings.n_gpu > 1:
        # DataParallel would cut each tensor along its rows, which are not conversations.
        raise InputError("one process sees several GPUs; use `accelerate launch`, or CUDA_VISIBLE_DEVICES to pick one")
    if settings.device.type == "cpu" and settings.world_size == 1:
        # `accelerate launch` sets OMP_NUM_THREADS=1.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        torch.set_num_threads(cpu_threads or cores or 1)
    threads = f" with {torch.get_num_threads()} threads" if settings.device.type == "cpu" else ""
    logger.info("Running on %s%s, world size %d", settings.device.type, threads, settings.world_size)
