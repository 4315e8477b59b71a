"""The one reader behind `compm predict`, `compm evaluate` and training."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError, errors_naming
from .corpora.brighter import with_brighter_labels
from .corpora.dailydialog import END_OF_TURN, read_dailydialog
from .corpora.emorynlp import read_emorynlp_json
from .corpora.goemotions import read_goemotions
from .corpora.irc import is_irc_log, read_irc_folder, read_irc_log
from .corpora.linked_json import read_linked_json
from .corpora.personachat import read_parlai, read_personachat_json
from .corpora.tab_layout import read_tab_layout
from .formats.delimited import has_header, read_delimited
from .formats.records import parse_json, table_from_records, unwrap
from .limits import check_bytes, check_rows
from .options import ReadOptions
from .tables.chat_table import ChatTable, Table, group_turns
from .tables.grid import HEADER_SEARCH_ROWS
from .tables.reply_columns import with_reply_columns
from .tables.turn_order import oldest_first
from .text import read_text
from .transcript import split_transcript

_DELIMITED = (".csv", ".tsv", ".tab")
_JSON = (".json", ".jsonl", ".ndjson")
_TEXT = (".txt", ".log", ".md", "")
_WORKBOOK = (".xlsx", ".xlsm")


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
    """Reads a file's rows and groups them into conversations.

    Args:
        path: A file, or a folder of IRC logs.
        options: What to do where the file does not speak for itself.
        labelled: Reads the labels, which it must have.
        linked: Reads any reply links, personas and candidates.
        split: The part to read of a PersonaChat JSON file that has several; by default all.
    """
    options = options or ReadOptions()
    with errors_naming(os.fspath(path)):
        return _group(_read_table(Path(path), options, labelled, split), options, labelled, linked)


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
    with errors_naming(f"the dataset's split '{dataset.split}'" if dataset.split else "the dataset"):
        check_rows(len(dataset))
        table = table_from_records(_with_label_names(row, dataset.features) for row in dataset.with_format(None))
        return _group(table, options or ReadOptions(), labelled, linked)


def _group(table: Table, options: ReadOptions, labelled: bool, linked: bool) -> ChatTable:
    if not table.rows:
        raise InputError("it has no messages")
    chats = group_turns(with_brighter_labels(table), options.columns, labelled=labelled)
    if labelled and not any(turn.label and not turn.is_blank for chat in chats.conversations for turn in chat.turns):
        raise NoLabelsError("no message has a label; name the column with the labels with --label_column")
    return with_reply_columns(oldest_first(chats)) if linked else oldest_first(chats)


def _read_table(path: Path, options: ReadOptions, labelled: bool, split: str | None) -> Table:
    if path.is_dir():
        return read_irc_folder(path, options.encoding)
    check_bytes(path.stat().st_size)
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK:
        from .formats.workbook import read_workbook  # slow to import

        return read_workbook(path, options)
    if suffix == ".parquet":
        from .formats.parquet import read_parquet  # slow to import

        return read_parquet(path)
    if suffix not in _DELIMITED + _JSON + _TEXT:
        raise InputError(f"'{suffix}' is not a known format; use .csv, .tsv, .xlsx, .json, .jsonl, .parquet or .txt")

    text = read_text(path, options.encoding)
    if suffix in _JSON:
        values = parse_json(text)
        corpus = read_emorynlp_json(values, options.columns) or read_personachat_json(values, split)
        records = unwrap(values)
        return corpus or read_linked_json(records) or table_from_records(records)
    if suffix in _TEXT and is_irc_log(text):
        return read_irc_log(path, text)
    if suffix in _TEXT and (table := read_parlai(text)):
        return table
    if suffix in _TEXT and END_OF_TURN in text.lstrip().partition("\n")[0]:
        return read_dailydialog(path, text, labelled=labelled)
    if suffix != ".csv" and (table := read_goemotions(text) or read_tab_layout(text, options.columns)):
        return table
    if suffix in _DELIMITED or has_header(text, options.columns):
        return read_delimited(text, options.columns)
    return _read_transcript(text)


def _read_transcript(text: str) -> Table:
    check_rows(text.count("\n") // 2)  # every other line may be blank
    turns = split_transcript(text, allow_title=True)
    if not turns:
        raise InputError("no line names a speaker; write one 'Speaker: text' a line, or a table with a header")
    if turns[0].line > HEADER_SEARCH_ROWS:
        raise InputError(f"no line before line {turns[0].line} names a speaker; write one 'Speaker: text' a line")
    skipped = 0 if any(turn.time for turn in turns) else 1
    rows: list[Any] = [(turn.time, turn.speaker, turn.text)[skipped:] for turn in turns]
    return Table(["time", "speaker", "text"][skipped:], rows, [turn.line for turn in turns])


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
