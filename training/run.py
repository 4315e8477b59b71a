"""A training run, from flags to a loadable folder."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, disable_progress_bars
from transformers import TrainingArguments, set_seed

from ..errors import InputError
from .arguments import Arguments, parse_arguments
from .assessment import assess
from .families import Family, starting_model, with_lora
from .run_folder import RUN_FILE, checkpoint_to_resume, describe_run, is_whole, write_json
from .scores import choose_metric
from .splits import Splits, read_splits
from .trainer import ConversationTrainer, turn_metrics

logger = logging.getLogger(__name__)

HEAD_LEARNING_RATE = 5e-4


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
        sys.exit(f"compm: {error}")


def train(arguments: Arguments) -> None:
    settings, folder = arguments.training, Path(str(arguments.training.output_dir))
    if arguments.upload is not None and settings.should_save:
        arguments.upload.check()
    _prepare_devices(settings, arguments.tuning.cpu_threads)
    with settings.main_process_first(desc="reading the data"):  # the others find a dataset in its cache
        splits = read_splits(arguments.data, settings.seed)
    for split, size in splits.describe().items():
        logger.info("%s: %d conversations, %d turns", split, size["conversations"], size["turns"])
    logger.info("labels: %s", ", ".join(splits.labels))
    metric = choose_metric(splits.labels, arguments.data.metric)
    run = describe_run(arguments, splits, metric)
    checkpoint = checkpoint_to_resume(folder, run)
    if settings.resume_from_checkpoint and settings.resume_from_checkpoint.lower() not in ("true", "last"):
        checkpoint = Path(settings.resume_from_checkpoint)
        if not is_whole(checkpoint):
            raise InputError(f"--resume_from_checkpoint {checkpoint} is not a whole checkpoint")

    weights = _trained_weights(arguments, splits, metric, run, checkpoint)
    if settings.should_save:
        # A new model takes the weights, because the trained one may be sharded over the processes.
        _, model, processor = _starting_point(arguments, splits.labels)
        model.load_state_dict(weights)
        (model.merge_and_unload() if arguments.tuning.lora_rank else model).save_pretrained(folder)
        processor.save_pretrained(folder)
        del model, weights
        assess(folder, splits, metric, run, settings.device)
        logger.info("The model and its scores are in %s", folder)
        if arguments.upload is not None:
            logger.info("Uploaded to %s", arguments.upload.send(folder))


def build_trainer(arguments: Arguments, splits: Splits, metric: str) -> ConversationTrainer:
    settings, tuning = arguments.training, arguments.tuning
    with settings.main_process_first(desc="loading the model"):
        family, model, processor = _starting_point(arguments, splits.labels)
    model.to(settings.device)
    rows = [
        Dataset.from_list([processor.encode(conversation, model.config.label2id) for conversation in conversations])
        for conversations in (splits.train, splits.validation)
    ]
    with torch.autocast(settings.device.type, torch.bfloat16, enabled=settings.bf16):
        train_rows, validation_rows = (family.precompute(model, processor, split) for split in rows)
    logger.info("Training %s parameters", f"{sum(p.numel() for p in model.parameters() if p.requires_grad):,}")
    head_rate = tuning.head_learning_rate
    return ConversationTrainer(
        model=model,
        args=settings,
        data_collator=processor.collate,
        train_dataset=train_rows,
        eval_dataset=validation_rows,
        processing_class=processor,
        compute_metrics=turn_metrics(splits.labels, metric),
        learning_rates={
            family.head: max(HEAD_LEARNING_RATE, settings.learning_rate) if head_rate is None else head_rate,
            **dict.fromkeys(family.recurrent_parts, tuning.memory_learning_rate),
        },
    )


def _starting_point(arguments: Arguments, labels: list[str]) -> tuple[Family, Any, Any]:
    set_seed(arguments.training.seed)
    family, model, processor = starting_model(arguments.model, labels)
    if arguments.tuning.lora_rank:
        model = with_lora(model, family, arguments.model, arguments.tuning)
    return family, model, processor


def _trained_weights(
    arguments: Arguments, splits: Splits, metric: str, run: dict[str, Any], checkpoint: Path | None
) -> Any:
    """The best checkpoint's weights, whole on the main process."""
    trainer = build_trainer(arguments, splits, metric)
    if arguments.training.should_save:
        write_json(Path(str(arguments.training.output_dir)) / RUN_FILE, run)
    if checkpoint is not None:
        logger.info("Resuming from %s", checkpoint)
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
