"""The one reader behind `compm predict`, `compm evaluate` and training."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from ..errors import InputError, errors_naming
from .bundles import read_bundle
from .collector import collector_paused
from .conversation import printable
from .corpora.brighter import with_brighter_labels
from .documents import Opener, is_bundle
from .files import read_document
from .formats.records import table_from_records
from .limits import check_rows
from .options import ReadOptions
from .streams import source_name
from .tables.chat_table import group_turns
from .tables.reply_columns import with_reply_columns
from .tables.review_table import review_parts
from .tables.table import ChatTable, Table

logger = logging.getLogger(__name__)


class NoLabelsError(InputError):
    """The label column is there, but empty."""


def read_chats(
    path: str | os.PathLike,
    options: ReadOptions | None = None,
    *,
    labelled: bool = False,
    linked: bool = False,
    split: str | None = None,
) -> ChatTable:
    """Reads a file's rows and groups them into conversations. The result's `summary` is logged at level INFO.

    Args:
        path: A file, a folder, a zip, or "-" for standard input.
        options: What to do where the file does not speak for itself.
        labelled: Reads the labels, which it must have.
        linked: Reads any reply links, personas and candidates.
        split: The part to read of a PersonaChat JSON file that has several; by default all. Of a review sheet,
            "train" reads the labels to learn.
    """
    options, source = options or ReadOptions(), source_name(os.fspath(path))
    table = read_table(path, options, labelled=labelled, split=split)
    with naming(source):
        table, held_out = review_parts(table, split) if labelled else (table, None)
    chats = group_table(source, table, options, labelled=labelled, linked=linked)
    if held_out is not None:
        chats.held_out = group_table(source, held_out, options, labelled=True, linked=linked).conversations
    return chats


def read_table(
    path: str | os.PathLike, options: ReadOptions, *, labelled: bool = False, split: str | None = None
) -> Table:
    """The first half of `read_chats`: the rows, before any column is chosen."""
    with naming(source_name(os.fspath(path))), closing(Opener(options)) as opener:
        path = opener.path_of(os.fspath(path))
        if is_bundle(path):
            return read_bundle(path, opener, labelled=labelled, split=split)
        return read_document(opener.single_document(path), labelled=labelled, split=split)


def group_table(
    source: str, table: Table, options: ReadOptions, *, labelled: bool = False, linked: bool = False
) -> ChatTable:
    """The second half of `read_chats`: the conversations, of which there must be one. `source` is for messages."""
    with naming(source):
        if not table.rows:
            raise InputError("it has no messages")
        chats = group_every_row(source, table, options, labelled=labelled, linked=linked).speech_only()
        if not chats.conversations:
            raise InputError("it has no messages, only notices, media or prompts")
        turns = (turn for chat in chats.conversations for turn in chat.turns)
        if labelled and not any(turn.label and not turn.is_blank for turn in turns):
            raise NoLabelsError("no message has a label; name the column with the labels with --label_column")
    logger.info("%s", chats.summary)
    return chats


@collector_paused()
def group_every_row(source: str, table: Table, options: ReadOptions, *, labelled: bool, linked: bool) -> ChatTable:
    """Conversations in which a row that is not speech is still a blank turn."""
    chats = group_turns(with_brighter_labels(table), options.columns, labelled=labelled, date_order=options.date_order)
    return replace(with_reply_columns(chats) if linked else chats, source=source)


def load_splits(name: str, config_name: str | None) -> Mapping[str, Any]:
    """A dataset's splits by name, through `datasets.load_dataset`."""
    try:
        import datasets
    except ImportError:
        raise InputError("--dataset_name needs the datasets library: pip install datasets") from None
    try:
        splits: Any = datasets.load_dataset(name, config_name)
    except Exception as error:
        detail = " ".join(str(error).split())[:300]
        raise InputError(f"cannot load the dataset '{name}' ({type(error).__name__}: {detail})") from error
    return splits


def read_dataset(
    dataset: Any, options: ReadOptions | None = None, *, labelled: bool = False, linked: bool = False
) -> ChatTable:
    """Reads a `datasets.Dataset` whose rows are turns or conversations. Class labels are read by name."""
    source = f"the dataset's split '{dataset.split}'" if dataset.split else "the dataset"
    with naming(source):
        check_rows(len(dataset))
        table = table_from_records(_with_label_names(row, dataset.features) for row in dataset.with_format(None))
    return group_table(source, table, options or ReadOptions(), labelled=labelled, linked=linked)


@contextmanager
def naming(source: str) -> Iterator[None]:
    """Names the source in a failure's message, which may quote it and so is made safe to print."""
    try:
        with errors_naming(source):
            yield
    except InputError as error:
        raise type(error)(printable(str(error))) from None


def _with_label_names(value: Any, feature: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [_with_label_names(item, getattr(feature, "feature", feature)) for item in value]
    if isinstance(feature, Mapping):
        return {name: _with_label_names(item, feature[name]) for name, item in value.items()}
    if hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else None
    return value
