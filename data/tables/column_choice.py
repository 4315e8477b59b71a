"""Chooses a table's columns by name, and asks where the cells cast doubt on that choice."""

import re
from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

from ..times import clock_seconds, date_readings
from .columns import (
    REPLY_TO_NAMES,
    ColumnNames,
    Columns,
    column_error,
    find_column,
    has_usual_name,
    is_loose_conversation_name,
    looks_like_id,
    name_words,
    plain_name,
    prediction_columns,
)
from .table import Table

# Names that often mean something other than the message.
_DOUBTFUL_TEXT_NAMES = ("comment",)
_GROUPING_WORDS = {"subject", "topic", "title", "customer", "client", "order", "group", "episode", "file", "meeting"}
_DESCRIBING_WORDS = {
    *("role", "type", "kind", "direction", "gender", "age", "language", "lang", "status", "priority", "intent", "act"),
    *("emotion", "sentiment", "confidence", "score", "rating", "persona", "candidates", "split", "day", "time", "turn"),
}
_MEDIA_AND_TRACKS = {
    *("email", "e-mail", "chat", "phone", "voice", "web", "sms", "whatsapp", "twitter", "facebook", "api", "app"),
    *("left", "right", "0", "1", "2", "ch_0", "ch_1"),
}
_FLAGS = {"true", "false", "yes", "no", "0", "1", "", "None"}


def choose_columns(table: Table, names: ColumnNames, *, labelled: bool) -> Columns:
    header = table.header
    text = find_column("text", header, names)
    if text is None:
        raise column_error("no column has a usual name for the text", "text", header)
    label = find_column("label", header, names) if labelled else None
    if labelled and label is None:
        raise column_error("no column has a usual name for the labels", "label", header)
    columns = Columns(text, find_column("speaker", header, names), find_column("conversation", header, names), label)
    taken = {*vars(columns).values(), *prediction_columns(header)}
    others = [
        column
        for column, name in enumerate(header)
        if column not in taken
        and not (has_usual_name("label", name) or name == names.label or plain_name(name) in REPLY_TO_NAMES)
    ]
    if names.text is None:
        _refuse_likelier_text(table, text, others)
    if columns.speaker is None and names.speaker is None and any(_recurring(table, column) for column in others):
        raise column_error("no column has a usual name for the speaker", "speaker", header, "if there is none")
    if names.conversation is None and table.groups is None:
        _refuse_doubtful_conversations(table, columns, others)
    return columns


def is_wordy(cell: Any) -> bool:
    """Whether a cell could be a sentence, also in a script without spaces."""
    return isinstance(cell, str) and bool(re.search(r"[^\W\d][,.!?]? +[^\W\d]|[\u0e00-\u0e7f\u3040-\u9fff]{3}", cell))


def _refuse_likelier_text(table: Table, text: int, others: Sequence[int]) -> None:
    cells, share = table.sample(text)
    are_codes = all(re.fullmatch(r"[\w.+-]+/[\w.+-]+|[\d.-]+|[a-z]*[_-]?\d+", str(cell)) for cell in cells)
    are_kinds = not any(map(is_wordy, cells)) and 2 * len(set(map(str, cells))) <= len(cells)
    if share > 0.5 and not (are_codes or are_kinds or plain_name(table.header[text]) in _DOUBTFUL_TEXT_NAMES):
        return
    for column in others:
        rivals, rival_share = table.sample(column)
        name = table.header[column]
        if (
            rival_share <= 0.5
            or has_usual_name("speaker", name)
            or {"name", "persona", "subject", "title"} & set(name_words(name))
        ):
            continue
        varied = len(set(map(str, rivals))) > 0.8 * len(rivals)
        if varied and fmean(map(is_wordy, rivals)) >= 0.5 and not _are_times(rivals):
            cause = f"'{table.header[text]}' has a usual name for the text, but '{name}' looks like messages"
            raise column_error(cause, "text", table.header)


def _recurring(table: Table, column: int) -> list[str]:
    """The column's values if it has several and some recur, as speakers and conversation ids do; else nothing."""
    values = [str(cells[column]) for cells in table.rows]
    return values if 1 < len(set(values)) < len(values) and not _are_times(table.sample(column)[0]) else []


def _are_times(cells: Sequence[Any]) -> bool:
    return 2 * sum(any(date_readings(cell)) or clock_seconds(cell) is not None for cell in cells[:20]) > len(cells[:20])


def _refuse_doubtful_conversations(table: Table, columns: Columns, others: Sequence[int]) -> None:
    """Reading several conversations as one, or one as several, would give each turn the wrong context."""
    header, chosen = table.header, columns.conversation
    if chosen is not None and not is_loose_conversation_name(header[chosen]):
        return
    speakers = [""] * len(table.rows) if columns.speaker is None else table.texts(columns.speaker)
    rivals = (column for column in others if chosen is None or looks_like_id(header[column]))
    doubted = next((column for column in rivals if _may_tell_conversations_apart(table, column, speakers)), None)
    if doubted is None and chosen is not None and (values := _recurring(table, chosen)):
        is_medium = {value.lower() for value in values} <= _MEDIA_AND_TRACKS and "channel" in header[chosen].lower()
        doubted = chosen if is_medium or _names_speakers(values, speakers) else None
    if doubted is not None:
        cause = f"'{header[doubted]}' may tell conversations apart"
        raise column_error(cause, "conversation", header, "to read one conversation")


def _names_speakers(values: Sequence[str], speakers: Sequence[str]) -> bool:
    return len(set(zip(values, speakers, strict=True))) == len(set(values)) == len(set(speakers))


def _may_tell_conversations_apart(table: Table, column: int, speakers: Sequence[str]) -> bool:
    name = table.header[column]
    words = set(name_words(name))
    if "tool" in words or (not looks_like_id(name) and (words & _DESCRIBING_WORDS or has_usual_name("speaker", name))):
        return False
    values = _recurring(table, column)
    distinct = set(values)
    if not values or _names_speakers(values, speakers):
        return False
    if looks_like_id(name):
        return True
    if {value.strip().lower() for value in distinct - _FLAGS} <= _FLAGS or len(distinct) > 0.7 * len(values):
        return False
    in_blocks = sum(1 for _ in groupby(values)) == len(distinct) and table.sample(column)[1] > 0.5
    are_codes = all(re.fullmatch(r"(?=.*\d)[\w#/-]{2,64}", value.strip()) for value in distinct)
    return in_blocks or are_codes or bool(words & _GROUPING_WORDS)
