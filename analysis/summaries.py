"""A row per conversation, or per agent, week or other group."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from ..data.conversation import is_missing, printable
from ..data.results import Results, extended_header
from ..data.tables.columns import column_error, plain_name, prediction_columns
from ..data.tables.grid import is_filled
from ..data.tables.table import ChatTable
from .arcs import arcs_of
from .customers import Customers, column_values, find_customers
from .groups import Key, grouping, names_in, parts_of
from .negativity import negativity
from .periods import PERIODS

MEASURES = ("start", "end", "change", "worst")
SHARES = (*MEASURES, "unhappy_share")
COUNTS = ("conversations", "turns", "unhappy", "turning_point")
DECIMALS = 4


@dataclass(frozen=True)
class Summary:
    """Columns of plain values by name, which can be written as results are."""

    header: list[str]
    columns: list[list[Any]]

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns, strict=True))


class Question:
    """Whose feelings count, and what to group by. A mistake in either is refused before any model has run."""

    def __init__(self, chats: ChatTable, customer: str | None = None, by: Sequence[str] = ()) -> None:
        if chats.table.rows and all(turn.is_blank for chat in chats.conversations for turn in chat.turns):
            raise column_error(f"'{chats.table.header[chats.columns.text]}' is empty", "text", chats.table.header)
        self.customers = find_customers(chats, customer)
        self.groupings = list(dict(grouping(chats, self.customers, name) for name in names_in(chats, by)).items())

    def description(self, negative: Sequence[str]) -> str:
        return printable(f"{self.customers.description}; negativity is the probability of: {', '.join(negative)}")

    def answer(self, results: Results, negative: Collection[str]) -> Summary:
        chats, feelings = results.chats, feelings_of(results, self.customers, negative)
        return by_group(chats, feelings, self.groupings) if self.groupings else by_conversation(chats, feelings)


def feelings_of(results: Results, customers: Customers, negative: Collection[str]) -> np.ndarray:
    """Each row's negativity, or NaN for a row that does not count."""
    return np.where(customers.rows, negativity(results, negative), np.nan)


def by_conversation(chats: ChatTable, feelings: np.ndarray) -> Summary:
    """The conversations with the columns that are constant within them, those that ended worst first."""
    arcs = arcs_of(chats.rows_of, feelings)
    spoken = [[not turn.is_blank for turn in conversation.turns] for conversation in chats.conversations]
    own = {
        "conversation": _as_cells(chats, chats.columns.conversation, conversation_names(chats)),
        "turns": list(map(sum, spoken)),
        **{name: _cells(getattr(arcs, name)) for name in MEASURES},
        "turning_point": [
            None if index < 0 else sum(said[: index + 1])
            for index, said in zip(arcs.turning_point.tolist(), spoken, strict=True)
        ],
    }
    constant = constant_columns(chats)
    names = _input_names([chats.table.header[column] for column in constant], "conversation")
    order = [index for index in np.argsort(-arcs.end, kind="stable").tolist() if own["turns"][index]]
    columns = [[cells[index] for index in order] for cells in (*own.values(), *constant.values())]
    return Summary([*own, *names], columns)


def by_group(chats: ChatTable, feelings: np.ndarray, groupings: Sequence[tuple[str, list[str]]]) -> Summary:
    """Counts and means for each group: periods in their order, and otherwise the worst end first."""
    titles, values = zip(*groupings, strict=True)
    keys, parts = parts_of(chats, values)
    arcs = arcs_of(parts, feelings)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    groups = np.array([numbers[key] for key in keys], dtype=np.int64)
    spoken = chats.spoken_rows().tolist()
    turns = [sum([spoken[row] for row in rows]) for rows in parts]
    measured = ~np.isnan(arcs.end)

    def total(terms: Any) -> np.ndarray:
        return np.bincount(groups[measured], np.asarray(terms)[measured], minlength=len(numbers))

    def mean(terms: np.ndarray) -> list[float | None]:
        return _cells(total(terms) / np.where(total(measured) > 0, total(measured), np.nan))

    own = {
        "conversations": total(measured).astype(int).tolist(),
        "turns": total(turns).astype(int).tolist(),
        "unhappy": total(arcs.ended_unhappy).astype(int).tolist(),
        "unhappy_share": mean(arcs.ended_unhappy),
        **{name: mean(getattr(arcs, name)) for name in MEASURES},
    }

    def rank(key: Key) -> tuple[Any, ...]:
        periods = (value for title, value in zip(titles, key, strict=True) if plain_name(title) in PERIODS)
        return [_figures(period) for period in periods], -(own["end"][numbers[key]] or 0)

    ranked = sorted(dict.fromkeys(compress(keys, turns)), key=rank)  # a row of totals has no speech, and is no group
    positions = [chats.table.header.index(title) if title in chats.table.header else None for title in titles]
    named = [_as_cells(chats, column, [key[index] for key in ranked]) for index, column in enumerate(positions)]
    counted = [[cells[numbers[key]] for key in ranked] for cells in own.values()]
    return Summary([*_input_names(titles), *own], named + counted)


def conversation_names(chats: ChatTable) -> list[str]:
    """Each conversation's id, or else its number."""
    return [conversation.id or str(number) for number, conversation in enumerate(chats.conversations, start=1)]


def constant_columns(chats: ChatTable) -> dict[int, list[Any]]:
    """Each conversation's cell of the columns that never change within one, whatever their blanks, case and spaces."""
    table = chats.table
    skipped = {chats.columns.text, chats.columns.conversation, *prediction_columns(table.header)}
    found = {column: _constant_cells(chats, column) for column in range(len(table.header)) if column not in skipped}
    return {column: cells for column, cells in found.items() if cells and any(cell is not None for cell in cells)}


def _input_names(names: Sequence[str], *taken: str) -> list[str]:
    """An input column that has the name of one of a summary's own gains `input_` in front."""
    return extended_header(names, (*SHARES, *COUNTS, *taken))[: len(names)]


def _constant_cells(chats: ChatTable, column: int) -> list[Any] | None:
    cells, table_rows = [], chats.table.rows
    for rows in chats.rows_of:
        first = None
        for row in rows:
            cell = table_rows[row][column]
            if cell is first or not is_filled(cell) or (type(cell) is not str and is_missing(cell)):
                continue
            if first is None:
                first = cell
            elif str(cell).casefold().split() != str(first).casefold().split():
                return None
        cells.append(first)
    return cells


def _as_cells(chats: ChatTable, column: int | None, values: Sequence[str]) -> list[Any]:
    """Values in the column's own type, so that a summary can be joined to the table that it came from."""
    cells = {}
    if column is not None and not all(isinstance(cell, str) for cell in chats.table.sample(column)[0]):
        cells = dict(zip(column_values(chats, column), (row[column] for row in chats.table.rows), strict=True))
    return [cells.get(value, value) if value else None for value in values]


def _figures(period: str) -> list[float]:
    """Puts `Week 9` before `Week 10`, and a blank last."""
    return list(map(float, re.findall(r"\d+", period))) or [np.inf]


def _cells(numbers: np.ndarray) -> list[Any]:
    return [None if number != number else number + 0.0 for number in numbers.round(DECIMALS).tolist()]
