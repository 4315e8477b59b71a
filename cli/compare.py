"""`compm compare`"""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compm import InputError
from compm.data.results import DECIMALS
from compm.data.tables.table import ChatTable
from compm.data.writing import WRITERS
from compm.evaluation.comparison import Comparison
from compm.evaluation.scores import LabelledTurns, check_labels, choose_metric
from compm.evaluation.seeds import models_by_seed
from compm.models.base.configuration_base import EMOTION
from compm.pretrained.loading import model_kind, model_labels

from .comparison_tables import print_comparison
from .inputs import checked_output, load_pipeline, logits_with_progress, quiet_libraries, read_input
from .sheets import write_sheet

_HEADER = ("conversation", "turn", "speaker", "text", "label")
_HEADER += ("first", "first_confidence", "second", "second_confidence")


@dataclass
class _Disagreements:
    header: list[str]
    cells: list[Any]

    def rows(self) -> list[Any]:
        return self.cells


def run(arguments: Namespace) -> None:
    if len(arguments.models) != 2:
        raise InputError("name two models, as in --model runs/old --model runs/new")
    output = arguments.output and checked_output(Path(arguments.output), arguments.file, tuple(WRITERS))
    quiet_libraries()
    sides = [_runs(name, revision, arguments) for name, revision in arguments.models]
    runs = [*sides[0], *sides[1]]
    configs = [model_kind(own.model, EMOTION, revision=own.revision)[0] for own in runs]
    chats = read_input(arguments, labelled=True, linked=any(config.reads_reply_links for config in configs))
    labels = [model_labels(own.model, revision=own.revision) for own in runs]
    for own, own_labels in zip(runs, labels, strict=True):
        check_labels(chats.conversations, own_labels, f"for {own.model}, {chats.source}")
    metric = choose_metric(list(dict.fromkeys(label for own in labels for label in own)), arguments.metric)

    first, second = ([_labelled(own, chats) for own in side] for side in sides)
    comparison = Comparison(first, second)
    disagreements = list(_disagreements(comparison, first[0], chats))
    report = {"models": [name for name, _ in arguments.models], **comparison.report(metric)}
    report["disagreements"] = [dict(zip(_HEADER, cells, strict=True)) for cells in disagreements]
    if arguments.json:
        print(json.dumps(report))
    else:
        print_comparison(report)
    if output:
        write_sheet(_Disagreements(list(_HEADER), disagreements), output)


def _runs(name: str, revision: str | None, arguments: Namespace) -> list[Namespace]:
    """The arguments for one model, or for each in the folder of a run with --seeds."""
    seeds = models_by_seed(Path(name))
    return [Namespace(**vars(arguments), model=str(own), revision=revision) for own in seeds or [name]]


def _labelled(arguments: Namespace, chats: ChatTable) -> LabelledTurns:
    classify = load_pipeline(arguments, EMOTION)
    return LabelledTurns(chats.conversations, logits_with_progress(classify, chats.conversations), classify.labels)


def _disagreements(comparison: Comparison, turns: LabelledTurns, chats: ChatTable) -> Iterator[list[Any]]:
    for index in comparison.disagreements():
        number, position = int(turns.conversations[index]), int(turns.positions[index])
        conversation = chats.conversations[number]
        turn = conversation.turns[position]
        cells = [conversation.id or str(number + 1), position + 1, turn.speaker, turn.written, turn.label]
        for own in comparison.probabilities:
            cells += [comparison.labels[own[index].argmax()], round(float(own[index].max()), DECIMALS)]
        yield cells
