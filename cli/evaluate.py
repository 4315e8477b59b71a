"""`compm evaluate`"""

import json
import sys
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Any

from compm import InputError
from compm.data.results import Results
from compm.data.writing import WRITERS, check_fits_workbook
from compm.evaluation.intervals import report_with_intervals
from compm.evaluation.reply_evaluation import evaluate_replies, write_generations
from compm.evaluation.scores import LabelledTurns, check_labels, choose_metric
from compm.models.base.configuration_base import EMOTION, RESPONSE
from compm.pretrained.loading import model_kind

from .inputs import checked_output, load_pipeline, logits_with_progress, quiet_libraries, read_input, with_progress
from .sheets import write_sheet
from .terminal import print_reply_scores, print_scores

_FLAGS_OF = {
    EMOTION: ("metric", "label_column"),
    RESPONSE: ("sample", "seed", "decoding", "shuffle", "perplexity_only"),
}


def run(arguments: Namespace) -> None:
    quiet_libraries()
    config, task = model_kind(arguments.model, arguments.task, revision=arguments.revision)
    for other, flags in _FLAGS_OF.items():
        if other != task and (given := [flag for flag in flags if getattr(arguments, flag) is not None]):
            raise InputError(f"--{given[0]} is for --task {other}, and this model's is {task}")
    report = _emotion_report(arguments, config) if task == EMOTION else _reply_report(arguments)
    if arguments.json:
        print(json.dumps(report))
    else:
        (print_scores if task == EMOTION else print_reply_scores)(report)


def _emotion_report(arguments: Namespace, config: Any) -> dict[str, Any]:
    output = arguments.output and checked_output(Path(arguments.output), arguments.file, tuple(WRITERS))
    chats = read_input(arguments, labelled=True, linked=config.reads_reply_links)
    classify, conversations = load_pipeline(arguments, EMOTION), chats.conversations
    check_labels(conversations, classify.labels, arguments.file or arguments.dataset_name)
    metric = choose_metric(classify.labels, arguments.metric)
    if output and output.suffix.lower() == ".xlsx":
        check_fits_workbook(chats.table, len(classify.labels))
    logits = list(logits_with_progress(classify, conversations))
    if output:
        write_sheet(Results(chats, classify.labels, logits), output)
    turns = LabelledTurns(conversations, logits, classify.labels)
    return report_with_intervals(turns, metric, classify.model.config.calibration_temperature)


def _reply_report(arguments: Namespace) -> dict[str, Any]:
    if arguments.sample is not None and arguments.sample < 0:
        raise InputError("--sample must be 0 or more")
    output = None
    if arguments.output is not None or not arguments.perplexity_only:
        output = checked_output(Path(arguments.output or _unused_name()), arguments.file, (".jsonl",))
    report, records = evaluate_replies(
        conversations=read_input(arguments, labelled=False, linked=True, part="validation").conversations,
        respond=load_pipeline(arguments, RESPONSE),
        sample=arguments.sample or 0,
        seed=arguments.seed or 0,
        shuffle=arguments.shuffle,
        perplexity_only=bool(arguments.perplexity_only),
        decoding=arguments.decoding,
        track=with_progress,
    )
    if output is not None:
        write_generations(output, records)
        print(f"Wrote {output} (replies: {len(records):,})", file=sys.stderr)
    return report


def _unused_name() -> str:
    names = (f"generations{f'-{number}' if number > 1 else ''}.jsonl" for number in count(1))
    return next(name for name in names if not Path(name).exists())
