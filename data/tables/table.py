"""A file's rows, and the conversations that they hold."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from ...errors import InputError
from ..conversation import Conversation, as_text, is_missing, printable
from ..times import DAY_SECONDS
from .columns import ColumnNames, Columns

DATE, CLOCK, NUMBER = "date", "clock", "number"

Seconds = Sequence[float | None]

_SAMPLED_ROWS = 200
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")


@dataclass
class Table:
    """Cells as they came, and what their format says about them.

    Attributes:
        lines: Each row's number in its source, for messages.
        groups: Each row's conversation, where the format itself tells them apart.
        form: The format's name.
        notes: What else a user should know about how it was read.
        names: The columns that the format fixes.
        readings: For some columns, the texts to read in place of the cells.
        unspoken: The rows that are not speech.
        times: Numbers that put the rows in order, where the format has worked them out.
        parents: The row that a row answers, where the format has links of its own.
        verbatim: Whether the texts hold no markup or e-mail, whatever they look like.
        exported: Whether a chat program wrote it. Its conversations then go in time order, and may be of any length.
    """

    header: list[str]
    rows: list[Sequence[Any]]
    lines: Sequence[int] = ()
    groups: Sequence[int] | None = None
    form: str = "a table"
    notes: tuple[str, ...] = ()
    names: ColumnNames = ColumnNames()
    readings: Mapping[int, list[str]] = field(default_factory=dict)
    unspoken: Set[int] = frozenset()
    times: Sequence[float | None] | None = None
    parents: Mapping[int, int] | None = None
    verbatim: bool = False
    exported: bool = False

    def place(self, row: int) -> str:
        return f"row {self.lines[row] if self.lines else row + 1}"

    def texts(self, column: int, read: Callable[[Any], str] = as_text) -> list[str]:
        if column in self.readings:
            return self.readings[column]
        texts = []
        for row, cells in enumerate(self.rows):
            try:
                texts.append(read(cells[column]))
            except InputError as error:
                raise InputError(f"{self.place(row)}, column '{self.header[column]}': {error}") from None
        return texts

    def sample(self, column: int) -> tuple[list[Any], float]:
        """The filled cells among rows from all over the table, and the share of those rows that they make."""
        cells = [row[column] for row in self.rows[:: max(1, len(self.rows) // _SAMPLED_ROWS)]]
        filled = [cell for cell in cells if not is_missing(cell) and (not isinstance(cell, str) or cell.strip())]
        return filled, len(filled) / max(1, len(cells))

    def with_column(self, name: str, cells: Sequence[Any]) -> "Table":
        rows: list[Any] = [(*row, cell) for row, cell in zip(self.rows, cells, strict=True)]
        return replace(self, header=[*self.header, name], rows=rows)


@dataclass(frozen=True)
class TimeColumn:
    """A column of dates, of clocks or of numbers, or one of days together with one of clocks.

    Attributes:
        position: Its place in the header; of two columns, that of the days.
        rank: 2 if its name says that it is the time of sending, 1 if that it is a time, -1 if that it is the time of
            something else, and otherwise 0.
        readings: Each row's time, twice if the dates fit both day first and month first.
    """

    name: str
    position: int
    kind: str
    rank: int
    readings: list[Seconds]

    @property
    def has_only_days(self) -> bool:
        return self.kind == DATE and not any(second and second % DAY_SECONDS for second in self.readings[0])

    @property
    def merit(self) -> tuple[bool, bool, bool, int]:
        """Greater for a column that is likelier to say when each message was sent."""
        return self.rank >= 0, self.kind != CLOCK, not self.has_only_days, self.rank


@dataclass
class ChatTable:
    """A table and its conversations: `rows_of[c][t]` is the row that holds turn t of conversation c.

    Attributes:
        method: Which columns were read, and in what order.
        source: The file or dataset.
        columns: The columns that were read.
        ordered_by: The time column that put the turns in order, if one did.
        numbered_by: The column of turn numbers that did, before any times.
        date_order: How the user said to read its dates.
        held_out: The conversations with the labels that a review sheet keeps out of training.
    """

    table: Table
    conversations: list[Conversation] = field(default_factory=list)
    rows_of: list[list[int]] = field(default_factory=list)
    method: str = ""
    source: str = ""
    columns: Columns = field(kw_only=True)
    ordered_by: TimeColumn | None = None
    numbered_by: int | None = None
    date_order: str | None = None
    held_out: list[Conversation] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """One line that says how it was read."""
        spoken = [turn.speaker for chat in self.conversations for turn in chat.turns if not turn.is_blank]
        sizes = {"conversation": len(self.conversations), "speaker": len(set(spoken) - {""}), "turn": len(spoken)}
        counts = [counted(count, noun) for noun, count in sizes.items()]
        if silent := len(self.table.rows) - len(spoken):
            counts.append(f"{counted(silent, 'row')} without speech")
        form = ", ".join((self.table.form, *self.table.notes))
        return printable(f"Read {self.source} as {form}; {self.method}; {', '.join(counts)}")

    def spoken_rows(self) -> np.ndarray:
        """Whether each row has a text for a model to read."""
        spoken = np.zeros(len(self.table.rows), dtype=bool)
        turns = (turn for conversation in self.conversations for turn in conversation.turns)
        spoken[list(chain.from_iterable(self.rows_of))] = [not turn.is_blank for turn in turns]
        return spoken

    def speech_only(self) -> "ChatTable":
        """The same table, with the rows that are not speech in no conversation."""
        if not self.table.unspoken:
            return self
        chats = replace(self, conversations=[], rows_of=[])
        for conversation, rows in zip(self.conversations, self.rows_of, strict=True):
            if kept := [index for index, row in enumerate(rows) if row not in self.table.unspoken]:
                chats.conversations.append(conversation.with_only(kept))
                chats.rows_of.append([rows[index] for index in kept])
        return chats


def id_text(cell: Any) -> str:
    """An id as text. pandas writes a column of whole numbers with gaps as 3.0."""
    text = as_text(cell).strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def parent_rows(ids: Sequence[Any], parent_ids: Sequence[Any], first_row: int = 0) -> dict[int, int]:
    """The row that each row answers, for the rows whose parent is there."""
    row_of = {name: row for row, name in enumerate(ids, first_row) if name}
    return {row: row_of[name] for row, name in enumerate(parent_ids, first_row) if name in row_of}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
