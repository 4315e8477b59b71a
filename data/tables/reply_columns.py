"""Reads a table's reply links, personas and candidates, for the models that use them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ...errors import InputError
from ..conversation import Conversation, as_label, as_persona
from .columns import REPLY_TO_NAMES, position_of
from .table import ChatTable, Table, id_text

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
    columns = {role: position_of(chats.table.header, *names) for role, names in _NAMES.items()}
    conversations = [
        _conversation(chats.table, conversation, rows, columns)
        for conversation, rows in zip(chats.conversations, chats.rows_of, strict=True)
    ]
    return replace(chats, conversations=conversations)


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
    if table.parents is None:
        links = _links(table, rows, cells("reply_to", _reference), cells("message id", _reference))
    else:
        links = _known_links(table.parents, rows)
    unscored = cells("context_only", lambda cell: _reference(cell) in ("true", "yes", "1"))
    turns = [
        replace(turn, reply_to=link, distractors=tuple(c for c in candidates if c != turn.text.strip()), context_only=u)
        for turn, link, candidates, u in zip(
            conversation.turns, links, cells("candidates", _texts), unscored, strict=True
        )
    ]
    return replace(conversation, turns=tuple(turns), persona=next(iter(personas), ()))


def _known_links(parents: Mapping[int, int], rows: Sequence[int]) -> list[int | None]:
    """A program's own links. One to a later turn, or into another conversation, is dropped."""
    positions: dict[int | None, int] = {}
    links = []
    for position, row in enumerate(rows):
        links.append(positions.get(parents.get(row)))
        positions[row] = position
    return links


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
    return id_text(as_label(cell))


def _texts(cell: Any) -> tuple[str, ...]:
    """A list, which a flat file holds as JSON or as lines."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    return as_persona(cell.splitlines() if isinstance(cell, str) and "\n" in cell else cell)
