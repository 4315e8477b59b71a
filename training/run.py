"""A training run, from flags to a loadable folder with its scores."""

import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from transformers import TrainingArguments, set_seed

from ..errors import InputError
from ..pretrained.loading import emotion_pipeline
from .arguments import Arguments, parse_arguments
from .calibration import fit_temperature
from .families import starting_model, with_lora
from .plots import save_confusion_matrix
from .run_folder import RUN_FILE, SCORES_FILE, checkpoint_to_resume, describe_run, write_json
from .scores import LabelledTurns, choose_metric
from .splits import Splits, read_splits
from .trainer import ConversationTrainer, turn_metrics

logger = logging.getLogger(__name__)

HEAD_LEARNING_RATE = 5e-4
MEMORY_LEARNING_RATE = 1e-4


def main(argv: Sequence[str] | None = None) -> None:
    """What `train.py` and `compm train` run."""
    logging.basicConfig(format="%(message)s")
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        logging.getLogger("compm").setLevel(logging.INFO if arguments.training.should_log else logging.ERROR)
        train(arguments)
    except InputError as error:
        sys.exit(f"compm: {error}")


def train(arguments: Arguments) -> None:
    settings = arguments.training
    _prepare_devices(settings, arguments.tuning.cpu_threads)
    splits = read_splits(arguments.data, settings.seed)
    metric = choose_metric(splits.labels, arguments.data.metric)
    folder = Path(str(settings.output_dir))
    run = describe_run(arguments, splits)
    checkpoint = checkpoint_to_resume(folder, run)
    if settings.resume_from_checkpoint and settings.resume_from_checkpoint.lower() not in ("true", "last"):
        checkpoint = Path(settings.resume_from_checkpoint)

    trainer, processor = build_trainer(arguments, splits, metric)
    if settings.should_save:
        write_json(folder / RUN_FILE, run)
    if checkpoint is not None:
        logger.info("Resuming from %s", checkpoint)
    trainer.train(resume_from_checkpoint=None if checkpoint is None else str(checkpoint))

    trainer.save_state()
    model = trainer.accelerator.unwrap_model(trainer.model)
    if settings.should_save:
        (model.merge_and_unload() if arguments.tuning.lora_rank else model).save_pretrained(folder)
        processor.save_pretrained(folder)
        del trainer, model
        _calibrate_and_score(folder, splits, metric, settings.device)


def build_trainer(arguments: Arguments, splits: Splits, metric: str) -> tuple[ConversationTrainer, Any]:
    settings, tuning = arguments.training, arguments.tuning
    set_seed(settings.seed)
    family, model, processor = starting_model(arguments.model, splits.labels)
    model.to(settings.device)
    rows = [
        Dataset.from_list([processor.encode(conversation, model.config.label2id) for conversation in conversations])
        for conversations in (splits.train, splits.validation)
    ]
    with torch.autocast(settings.device.type, torch.bfloat16, enabled=settings.bf16):
        train_rows, validation_rows = (family.precompute(model, processor, split) for split in rows)
    if tuning.lora_rank:
        model = with_lora(model, family, arguments.model, tuning)
    logger.info("Training %s parameters", f"{sum(p.numel() for p in model.parameters() if p.requires_grad):,}")
    learning_rates = dict.fromkeys(family.recurrent_parts, MEMORY_LEARNING_RATE)
    if tuning.memory_learning_rate is not None:
        learning_rates = dict.fromkeys(family.recurrent_parts, tuning.memory_learning_rate)
    learning_rates[family.head] = max(HEAD_LEARNING_RATE, settings.learning_rate)
    if tuning.head_learning_rate is not None:
        learning_rates[family.head] = tuning.head_learning_rate
    trainer = ConversationTrainer(
        model=model,
        args=settings,
        data_collator=processor.collate,
        train_dataset=train_rows,
        eval_dataset=validation_rows,
        processing_class=processor,
        compute_metrics=turn_metrics(splits.labels, metric),
        learning_rates=learning_rates,
    )
    return trainer, processor


def _prepare_devices(settings: TrainingArguments, cpu_threads: int | None) -> None:
    if settings.n_gpu > 1:
        # DataParallel would cut each tensor along its rows, which are not conversations.
        raise InputError("one process sees several GPUs; use `accelerate launch`, or CUDA_VISIBLE_DEVICES to pick one")
    if settings.device.type == "cpu" and settings.world_size == 1:
        # `accelerate launch` sets OMP_NUM_THREADS=1.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        torch.set_num_threads(cpu_threads or cores or 1)
    threads = f" with {torch.get_num_threads()} threads" if settings.device.type == "cpu" else ""
    logger.info("Running on %s%s, world size %d", settings.device, threads, settings.world_size)


def _calibrate_and_score(folder: Path, splits: Splits, metric: str, device: torch.device) -> None:
    """Works on the saved folder, so that the scores are those that `compm evaluate` gives."""
    classify = emotion_pipeline(folder, device=device)
    validation = LabelledTurns(splits.validation, classify.logits(splits.validation), splits.labels)
    temperature = fit_temperature(logits=validation.logits, gold=validation.gold)
    validation.logits /= temperature
    classify.model.config.calibration_temperature = temperature
    classify.model.config.save_pretrained(folder)

    scores = {"validation": validation.report(metric, temperature)}
    if splits.test:
        test = LabelledTurns(splits.test, classify.logits(splits.test), splits.labels)
        scores["test"] = test.report(metric, temperature)
    for split, report in scores.items():
        headline = f"{split}: {metric} {100 * report[metric]:.1f}"
        save_confusion_matrix(folder / f"confusion_{split}.png", report["confusion"], splits.labels, headline)
        errors = report["calibration"]["error_before"], report["calibration"]["error_after"]
        logger.info("%s; calibration error %.3f before and %.3f after temperature %.2f", headline, *errors, temperature)
    write_json(folder / SCORES_FILE, scores)
    logger.info("The model and its scores are in %s", folder)
