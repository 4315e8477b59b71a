"""Puts the tables of several files under one header, so that a reader of the result finds the same conversations."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain, count
from typing import Any, NamedTuple

from .results import extended_header
from .tables.columns import ColumnNames, Columns, candidates, plain_name, position_of
from .tables.table import ChatTable, Table

CONVERSATION, FILE, TURN = "conversation_id", "file", "turn"


class Shape(NamedTuple):
    """A table's header, and the positions of the columns that were read."""

    header: tuple[str, ...]
    text: int
    speaker: int | None
    time: int | None
    conversation: int | None
    number: int | None
    has_made_ids: bool

    @classmethod
    def of(cls, chats: ChatTable) -> "Shape":
        table, columns = chats.table, chats.columns
        own_time = None if table.times is None else position_of(table.header, "time")
        time = chats.ordered_by.position if chats.ordered_by else own_time
        made = table.names.conversation == CONVERSATION
        return cls(
            tuple(table.header), columns.text, columns.speaker, time, columns.conversation, chats.numbered_by, made
        )

    def name_of(self, role: str) -> str | None:
        return None if (position := getattr(self, role)) is None else plain_name(self.header[position])


class JoinedLayout:
    """`conversation_id` and `file`, and then every file's columns. Those of one name, however spelt, are one.

    Where files name their text, speaker or time differently, the column is called that. Where they give the order in
    different ways, `turn` is added. A column that a reader could take for one of these gains `input_` in front.
    """

    def __init__(self, shapes: Iterable[Shape]) -> None:
        shapes = list(dict.fromkeys(shapes))
        used = {role: {shape.name_of(role) for shape in shapes} for role in ("text", "speaker", "time", "number")}
        self._merged = [role for role in ("text", "speaker", "time") if len(used[role] - {None}) > 1]
        self._numbered = len({shape.header for shape in shapes}) > 1 and len(used["time"]) + len(used["number"]) > 2
        self.header = [CONVERSATION, FILE, *[TURN] * self._numbered]
        self._reserved = {*self.header, *self._merged, *(shape.name_of("conversation") for shape in shapes)}
        self._slots: dict[tuple[str, int], int] = {}
        self._places = {shape: self._place(shape) for shape in shapes}

    def joined(self, files: Iterable[tuple[str, ChatTable]]) -> Iterator[ChatTable]:
        """Each file's chats, in which every row must be a turn, under this header and with ids that no other has."""
        with closing(sqlite3.connect("")) as ids:  # a temporary file, for there may be more than memory holds
            ids.execute("CREATE TABLE used (id PRIMARY KEY) WITHOUT ROWID")
            for file, chats in files:
                yield self._widened(file, _with_free_ids(file, chats, ids))

    def _place(self, shape: Shape) -> dict[int, int]:
        """Where each of its columns goes. Those that are new are added to the header."""
        merged = {getattr(shape, role): role for role in self._merged}
        names = extended_header(shape.header, list(filter(self._is_reserved, shape.header)))
        places: dict[int, int] = {}
        seen: Counter[str] = Counter()
        for position in range(len(shape.header)):
            if not (shape.has_made_ids and position == shape.conversation):
                name = merged.get(position, names[position])
                seen[key := plain_name(name) or name] += 1
                places[position] = self._slots.setdefault((key, seen[key]), len(self.header))
                self.header += [name] * (places[position] == len(self.header))
        return places

    def _is_reserved(self, name: str) -> bool:
        rivalled = {"conversation": CONVERSATION} | {role: role for role in self._merged}
        is_rival = any(len(candidates(role, [own, name], ColumnNames())) > 1 for role, own in rivalled.items())
        return is_rival or plain_name(name) in self._reserved

    def _widened(self, file: str, chats: ChatTable) -> ChatTable:
        source, places = chats.table, self._places[Shape.of(chats)]
        rows: list[Any] = [[None] * len(self.header) for _ in source.rows]
        for conversation, own_rows in zip(chats.conversations, chats.rows_of, strict=True):
            for turn, row in enumerate(own_rows):
                rows[row][: 2 + self._numbered] = (conversation.id, file, turn)[: 2 + self._numbered]
                for position, place in places.items():
                    rows[row][place] = source.rows[row][position]
        speaker = None if chats.columns.speaker is None else places[chats.columns.speaker]
        return ChatTable(
            Table(self.header, rows, source.lines, unspoken=source.unspoken),
            chats.conversations,
            chats.rows_of,
            source=chats.source,
            columns=Columns(places[chats.columns.text], speaker, 0, None),
            date_order=chats.date_order,
        )


def concatenated(tables: Iterable[ChatTable]) -> ChatTable:
    """Tables of one header as one. The first is extended in place."""
    whole = next(tables := iter(tables))
    unspoken = set(whole.table.unspoken)
    for chats in tables:
        offset = len(whole.table.rows)
        whole.table.rows += chats.table.rows
        whole.conversations += chats.conversations
        whole.rows_of += ([offset + row for row in rows] for rows in chats.rows_of)
        unspoken.update(offset + row for row in chats.table.unspoken)
        whole.table = replace(whole.table, lines=(), unspoken=unspoken)
        whole.columns = chats.columns if whole.columns.speaker is None else whole.columns
    return whole


def _with_free_ids(file: str, chats: ChatTable, ids: sqlite3.Connection) -> ChatTable:
    """A conversation keeps its id, or takes its file's name. An id that is taken gains that name, and then a number."""

    def claim(name: str) -> bool:
        return bool(ids.execute("INSERT OR IGNORE INTO used VALUES (?)", [name.encode(errors="replace")]).rowcount)

    conversations = []
    for number, chat in enumerate(chats.conversations, start=1):
        usual = [chat.id, f"{chat.id} ({file})"] if chat.id else [file] * (len(chats.conversations) == 1)
        numbered = (f"{chat.id} ({file}, {n})" if chat.id else f"{file} ({n})" for n in count(number))
        conversations.append(replace(chat, id=next(filter(claim, chain(usual, numbered)))))
    return replace(chats, conversations=conversations)
