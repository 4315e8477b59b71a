"""Groups a table with one turn a row into conversations."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ..conversation import MAX_TURNS, TURN_LIST_KEYS, Conversation, is_turn, own_words, turn_keys, turn_of
from .column_choice import choose_columns
from .columns import NO_COLUMN, ColumnNames, candidates, prediction_columns
from .convokit_table import convokit_table
from .discord_table import discord_table
from .kakaotalk_table import kakaotalk_table
from .llm_table import llm_table
from .paired_turns import TURN_COLUMNS, paired_columns, with_answers
from .table import ChatTable, Table, id_text
from .turn_order import in_turn_order
from .tweet_table import tweet_table

# Each takes a table and the user's column names, and gives None unless the table is its program's.
LAYOUTS = (tweet_table, discord_table, convokit_table, kakaotalk_table, llm_table)

_TURN_KEYS = {"speaker", "text", "label", "reply_to", "role", "content", "name", "tool_calls", "tool_call_id"}


def with_layout(table: Table, names: ColumnNames) -> Table:
    """Adds what a program's layout says about a table: its conversations, links and notices."""
    if table.exported or table.verbatim:
        return table
    return next(filter(None, (layout(table, names) for layout in LAYOUTS)), table)


def group_turns(
    table: Table, names: ColumnNames, *, labelled: bool = False, date_order: str | None = None
) -> ChatTable:
    """Conversations in order of first appearance, their turns in time order. Labels are read only if `labelled`."""
    table = with_layout(table, names)
    if set(TURN_COLUMNS) <= set(table.header):  # an earlier result
        table = replace(table, names=ColumnNames(text=TURN_COLUMNS[1], speaker=TURN_COLUMNS[0]))
    if (pair := paired_columns(table, names)) is None:
        return _grouped(table, names, labelled, date_order)
    if table.groups is None and names.conversation is None and not candidates("conversation", table.header, names):
        table = replace(table, groups=range(len(table.rows)))  # nothing says that one exchange continues another
    table = replace(table, names=ColumnNames(text=table.header[pair[0]]))
    return with_answers(_grouped(table, names, labelled, date_order), *pair)


def _grouped(table: Table, names: ColumnNames, labelled: bool, date_order: str | None) -> ChatTable:
    columns = choose_columns(table, names.over(table.names), labelled=labelled)
    texts = table.texts(columns.text)
    speakers = [""] * len(texts) if columns.speaker is None else _one_spelling(table.texts(columns.speaker))
    ids = [""] * len(texts) if columns.conversation is None else table.texts(columns.conversation, id_text)
    keys: Sequence[Any] = ids
    if table.groups is not None and names.conversation is None:
        keys = list(zip(table.groups, ids, strict=True))
    elif columns.conversation is not None:
        keys = ids = _filled_ids(table, ids, texts)
    rows_by_key: dict[Any, list[int]] = {}
    for row, key in enumerate(keys):
        rows_by_key.setdefault(key, []).append(row)
    rows_of, order, times, numbers = in_turn_order(table, list(rows_by_key.values()), columns, names, date_order)
    if (table.exported or prediction_columns(table.header)) and any(len(rows) > MAX_TURNS for rows in rows_of):
        rows_of = [rows[start : start + MAX_TURNS] for rows in rows_of for start in range(0, len(rows), MAX_TURNS)]
        table = replace(table, notes=(*table.notes, f"long chats cut into parts of {MAX_TURNS:,} messages"))

    method = f"{columns.described(table.header)}; {order}"
    chats = ChatTable(
        table, [], rows_of, method, columns=columns, ordered_by=times, numbered_by=numbers, date_order=date_order
    )
    for rows in rows_of:
        turns = []
        for row in rows:
            try:
                text = "" if row in table.unspoken else texts[row] if table.verbatim else own_words(texts[row])
                label = None if columns.label is None else table.rows[row][columns.label]
                turns.append(turn_of(speakers[row], texts[row], text, label))
            except InputError as error:
                raise InputError(f"{table.place(row)}: {error}") from None
        chats.conversations.append(Conversation(tuple(turns), ids[rows[0]] or None))
    return chats


def table_from_dataset(dataset: Any) -> ChatTable | None:
    """Groups a `datasets.Dataset` or a list of records whose rows are turns, as a file's rows would be.

    Every row is a turn of one conversation, blank if it is not speech. Returns None for any other input, and for a
    list that is one conversation as it stands.
    """
    if hasattr(dataset, "columns"):
        raise InputError("a pipeline takes conversations; give a data frame to compm.label(frame, model)")
    header = getattr(dataset, "column_names", None)
    try:
        if isinstance(header, list) and set(header).isdisjoint(TURN_LIST_KEYS):
            return _group_rows(Table(header, [[row[name] for name in header] for row in dataset]), ColumnNames())
        records = isinstance(dataset, list | tuple) and all(isinstance(r, Mapping) and is_turn(r) for r in dataset)
        return _group_records(dataset) if records else None
    except InputError as error:
        raise InputError(f"{error} (in Python: rename the column, or remove it)") from None


def _group_rows(table: Table, names: ColumnNames) -> ChatTable:
    if pair := paired_columns(table, names):
        both = " and ".join(f"'{table.header[column]}'" for column in pair)
        raise InputError(f"{both} both hold messages, and a row can have only one prediction")
    return group_turns(table, names)


def _group_records(records: Sequence[Mapping[str, Any]]) -> ChatTable | None:
    header = list(dict.fromkeys(name for record in records for name in record))
    if _TURN_KEYS.issuperset(header) or not all(isinstance(name, str) for name in header):
        return None
    table = Table(header, [[record.get(name) for name in header] for record in records])
    speaker, text = turn_keys(dict.fromkeys(header))
    if speaker is None or text not in header:
        return _group_rows(table, ColumnNames())
    if len(set(map(turn_keys, records))) > 1:
        return None  # `as_turn` reads a mixture of forms, and says which key a turn lacks
    # A list of turns is one conversation unless a usual name says otherwise. Unnamed, `role` gives way to `name`.
    conversation = None if candidates("conversation", header, ColumnNames()) else NO_COLUMN
    chats = group_turns(
        table, ColumnNames(text, None if (speaker, text) == ("role", "content") else speaker, conversation)
    )
    return None if chats.rows_of == [list(range(len(records)))] and not chats.table.unspoken else chats


def _one_spelling(speakers: list[str]) -> list[str]:
    first: dict[str, str] = {}
    keys = {name: " ".join(unicodedata.normalize("NFKC", name).casefold().split()) for name in dict.fromkeys(speakers)}
    spelt = {name: first.setdefault(key, name.strip()) for name, key in keys.items()}
    return [spelt[name] for name in speakers]


def _filled_ids(table: Table, ids: list[str], texts: Sequence[str]) -> list[str]:
    """An id written only on a conversation's first row, as in merged cells, holds for the rows below."""
    written = [value for value in ids if value]
    orphans = [row for row, value in enumerate(ids) if not value and texts[row].strip()]
    if written and orphans and (len(set(written)) < len(written) or not any(ids[: orphans[0]])):
        raise InputError(
            f"{table.place(orphans[0])} has text but no conversation id; fill it in, or choose another column with "
            f"--conversation_column, or pass --conversation_column {NO_COLUMN} to read one conversation"
        )
    filled, latest = [], written[0] if written else ""
    for value in ids:
        latest = value or latest
        filled.append(latest)
    return filled
