"""Reads a table's reply links, personas and candidates, for the models that use them."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ..conversation import Conversation, as_label, as_persona
from .chat_table import ChatTable, Table
from .columns import REPLY_TO_NAMES, plain_name

_NAMES = {
    "reply_to": (*REPLY_TO_NAMES, "parent", "parentid"),
    "message id": ("messageid", "msgid", "turnid", "utteranceid", "id"),
    "persona": ("persona", "personality"),
    "candidates": ("candidates",),
    "context_only": ("contextonly",),
}
_NO_LINK = ("", "-1", "-", "none", "null", "nan", "na", "n/a")


def with_reply_columns(chats: ChatTable) -> ChatTable:
    """Other models never call this, so a column that merely has one of these names does not stop them."""
    columns = {role: _column(chats.table, names) for role, names in _NAMES.items()}
    conversations = [
        _conversation(chats.table, conversation, rows, columns)
        for conversation, rows in zip(chats.conversations, chats.rows_of, strict=True)
    ]
    return replace(chats, conversations=conversations)


def _column(table: Table, names: Sequence[str]) -> int | None:
    plain = list(map(plain_name, table.header))
    return next((plain.index(name) for name in names if name in plain), None)


def _conversation(
    table: Table, conversation: Conversation, rows: Sequence[int], columns: dict[str, int | None]
) -> Conversation:
    def cells(role: str, read: Any) -> list[Any]:
        column, values = columns[role], []
        for row in rows:
            try:
                values.append(read(None if column is None else table.rows[row][column]))
            except InputError as error:
                raise InputError(f"{table.place(row)}, {role}: {error}") from None
        return values

    personas = {persona for persona in cells("persona", _texts) if persona}
    if len(personas) > 1:
        raise InputError(f"the conversation at {table.place(rows[0])} has several personas; it can have one")
    links = _links(table, rows, cells("reply_to", _reference), cells("message id", _reference))
    unscored = cells("context_only", lambda cell: _reference(cell) in ("true", "yes", "1"))
    turns = [
        replace(turn, reply_to=link, distractors=tuple(c for c in candidates if c != turn.text.strip()), context_only=u)
        for turn, link, candidates, u in zip(
            conversation.turns, links, cells("candidates", _texts), unscored, strict=True
        )
    ]
    return replace(conversation, turns=tuple(turns), persona=next(iter(personas), ()))


def _links(table: Table, rows: Sequence[int], references: Sequence[str], ids: Sequence[str]) -> list[int | None]:
    """A reference is a position counted from 0 or, where the messages have ids, one of those."""
    positions = {str(index): index for index in range(len(rows))}
    has_ids = all(ids) and len(set(ids)) == len(ids)
    readings = [positions, {name: index for index, name in enumerate(ids)}] if has_ids else [positions]
    linked = [index for index, reference in enumerate(references) if reference not in _NO_LINK]
    faults = [[i for i in linked if reading.get(references[i], i) >= i] for reading in readings]
    valid = [
        [None if reference in _NO_LINK else reading[reference] for reference in references]
        for reading, faulty in zip(readings, faults, strict=True)
        if not faulty
    ]
    if not valid:
        index = min(faults, key=len)[0]
        expected = "the id or the position" if has_ids else "the position"
        raise InputError(
            f"{table.place(rows[index])}: turn {index} replies to '{references[index][:40]}', which is not "
            f"{expected}, counted from 0, of an earlier turn of its conversation"
        )
    # In a record's own list of turns, `reply_to` is a position, as it is in Python.
    if valid[0] != valid[-1] and table.groups is None:
        raise InputError(
            f"the reply links of the conversation at {table.place(rows[0])} could be message ids or positions; "
            "put a letter before the ids and the links, or remove the id column"
        )
    return valid[0]


def _reference(cell: Any) -> str:
    """pandas writes a column of whole numbers with gaps as 3.0."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", as_label(cell) or "")


def _texts(cell: Any) -> tuple[str, ...]:
    """A list, which a flat file holds as JSON or as lines."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    return as_persona(cell.splitlines() if isinstance(cell, str) and "\n" in cell else cell)
