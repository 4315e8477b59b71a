"""`compm predict`"""

import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from compm import Conversation, InputError
from compm.analysis.customers import find_customers
from compm.data.archive import Archive
from compm.data.atomic import replacing
from compm.data.documents import Opener
from compm.data.joining import concatenated
from compm.data.results import Results, extended_header, prediction_header
from compm.data.streams import source_name
from compm.data.tables.table import ChatTable
from compm.data.writing import WRITERS
from compm.models.base.configuration_base import EMOTION
from compm.pretrained.bundle import DEFAULT_MODEL, MULTILINGUAL
from compm.pretrained.by_language import describe_choice
from compm.pretrained.loading import fingerprint, model_kind, model_labels

from .inputs import check_one_source, checked_output, load_pipeline, quiet_libraries, read_named_dataset, read_options
from .progress import progress_bar
from .saved_scores import SavedScores, saved_scores
from .survey import Survey
from .terminal import print_csv, print_transcripts

_REPORT = ".html"
_PROCESSOR_FILES = ("processor_config.json", "tokenizer*.json", "*_tokenizer/*.json")


def run(arguments: Namespace) -> None:
    check_one_source(arguments.files, arguments.dataset_name)
    output = _checked_output(arguments)
    is_report = output is not None and output.suffix.lower() == _REPORT
    if arguments.customer is not None and not is_report:
        raise InputError("--customer is for the report; add --output report.html, or give it to compm summarize")
    quiet_libraries()
    config, _ = model_kind(arguments.model, EMOTION, revision=arguments.revision)
    labels = model_labels(arguments.model, revision=arguments.revision)
    survey = Survey(output, len(labels), by_language=arguments.model is None)

    with closing(Opener(read_options(arguments))) as opener:
        tables = _read(arguments, opener, survey, linked=config.reads_reply_links)
        if is_report:
            tables = [concatenated(tables)]
            find_customers(tables[0], arguments.customer)
        classify = load_pipeline(arguments, EMOTION, announce=lambda _: None)  # the choice is said once, not per batch
        if survey.languages:
            print(describe_choice(survey.languages), file=sys.stderr)

        with saved_scores(output, classify, output and _model_identity(arguments)) as scores:
            with progress_bar("Labelling", survey.turns) as bar:
                scores.fill((chat for chats in tables for chat in chats.conversations), bar)
            if scores.resumed_turns:
                print(f"Resumed with {scores.resumed_turns:,} of {survey.turns:,} turns labelled", file=sys.stderr)
            _write(_Labelled(tables, labels, scores), output, arguments)
    if output is not None:
        print(f"Wrote {output} (rows: {survey.rows:,}, conversations: {survey.conversations:,})", file=sys.stderr)


class _Labelled:
    """The results of tables with one header, of which few are in memory at a time."""

    def __init__(self, tables: Iterable[ChatTable], labels: list[str], scores: SavedScores) -> None:
        self._tables, self._labels, self._scores = tables, labels, scores
        self.header = extended_header(next(iter(tables)).table.header, prediction_header(labels))

    def rows(self) -> Iterator[list[Any]]:
        return (row for results in self for row in results.rows())

    def __iter__(self) -> Iterator[Results]:
        # A batch may reach into later tables. `tee` would do, but frees its items only 57 at a time.
        tables, to_write, to_batch = iter(self._tables), deque(), deque()

        def draw(queue: deque[ChatTable]) -> ChatTable | None:
            if not queue and (chats := next(tables, None)):
                to_write.append(chats)
                to_batch.append(chats)
            return queue.popleft() if queue else None

        def conversations() -> Iterator[Conversation]:
            while chats := draw(to_batch):
                yield from chats.conversations

        logits = self._scores.logits(conversations())
        while chats := draw(to_write):
            yield Results(chats, self._labels, islice(logits, len(chats.conversations)))


def _checked_output(arguments: Namespace) -> Path | None:
    if arguments.output is None:
        return None
    output = Path(arguments.output)
    for source in arguments.files or [None]:
        checked_output(output, source, (*WRITERS, _REPORT))
        if source and output.exists() and Path(source).resolve() in output.resolve().parents:
            raise InputError(f"{output} is in the input folder; name another file for --output")
    return output


def _read(arguments: Namespace, opener: Opener, survey: Survey, *, linked: bool) -> Iterable[ChatTable]:
    if not arguments.files:
        survey.add(chats := read_named_dataset(arguments, labelled=False, linked=linked))
        return [chats]
    with progress_bar("Reading files", None) as bar:

        def visit(chats: ChatTable) -> None:
            survey.add(chats)
            bar.advance()

        archive = Archive(arguments.files, opener, linked=linked, split=arguments.split, visit=visit)
    survey.finish(archive.skipped)
    return archive


def _model_identity(arguments: Namespace) -> tuple[Any, ...]:
    """All that a score depends on, apart from its batch."""
    names = [DEFAULT_MODEL, MULTILINGUAL] if arguments.model is None else [arguments.model]
    return (
        [fingerprint(name, EMOTION, arguments.revision) or name for name in names],
        [
            path.read_bytes()
            for name in names
            for pattern in _PROCESSOR_FILES
            for path in sorted(Path(name).glob(pattern))
        ],
        arguments.precision or "float32",
        arguments.device or torch.accelerator.is_available(),
        [version(package) for package in ("compm", "torch", "transformers")],
    )


def _write(labelled: _Labelled, output: Path | None, arguments: Namespace) -> None:
    if output is not None:
        with replacing(output) as temporary:
            if output.suffix.lower() == _REPORT:
                from .html_report import write_report  # only a report needs its modules

                [results], [first, *others] = labelled, arguments.files or [arguments.dataset_name]
                title = Path(source_name(first)).name + (f" and {len(others):,} more" if others else "")
                write_report(results, temporary, title, customer=arguments.customer)
            else:
                WRITERS[output.suffix.lower()](labelled, temporary)
    elif sys.stdout.isatty():
        for results in labelled:
            print_transcripts(results)
    else:
        print_csv(labelled)
