"""A row per conversation, or per agent, week or other group."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.conversation import is_missing
from ..data.results import Results, extended_header
from ..data.tables.columns import plain_name, prediction_columns
from ..data.tables.grid import is_filled
from ..data.tables.table import ChatTable
from .arcs import arcs_of
from .customers import Customers
from .groups import parts_of
from .negativity import negativity
from .periods import PERIODS

MEASURES = ("start", "end", "change", "worst")
DECIMALS = 4


@dataclass(frozen=True)
class Summary:
    """Columns of plain values by name, which can be written as results are."""

    header: list[str]
    columns: list[list[Any]]

    def rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.columns, strict=True))


def feelings_of(results: Results, customers: Customers, negative: Collection[str]) -> np.ndarray:
    """Each row's negativity, or NaN for a row that does not count."""
    return np.where(customers.rows, negativity(results, negative), np.nan)


def by_conversation(chats: ChatTable, feelings: np.ndarray) -> Summary:
    """The conversations with the columns that are constant within them, those that ended worst first."""
    arcs = arcs_of(chats.rows_of, feelings)
    spoken = [[not turn.is_blank for turn in conversation.turns] for conversation in chats.conversations]
    own = {
        "conversation": conversation_names(chats),
        "turns": list(map(sum, spoken)),
        **{name: _cells(getattr(arcs, name)) for name in MEASURES},
        "turning_point": [
            None if index < 0 else sum(said[: index + 1])
            for index, said in zip(arcs.turning_point.tolist(), spoken, strict=True)
        ],
    }
    constant = constant_columns(chats)
    names = extended_header([chats.table.header[column] for column in constant], list(own))
    order = np.argsort(-arcs.end, kind="stable").tolist()
    columns = [[cells[index] for index in order] for cells in (*own.values(), *constant.values())]
    return Summary([*own, *names[: len(constant)]], columns)


def by_group(chats: ChatTable, feelings: np.ndarray, groupings: Sequence[tuple[str, list[str]]]) -> Summary:
    """Counts and means for each group: periods in their order, and otherwise the worst end first."""
    titles, values = zip(*groupings, strict=True)
    keys, parts = parts_of(chats, values)
    arcs = arcs_of(parts, feelings)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    groups = np.array([numbers[key] for key in keys], dtype=np.int64)
    spoken = spoken_rows(chats).tolist()
    measured = ~np.isnan(arcs.end)

    def total(terms: Any) -> np.ndarray:
        return np.bincount(groups[measured], np.asarray(terms)[measured], minlength=len(numbers))

    def mean(terms: np.ndarray) -> list[float | None]:
        return _cells(total(terms) / np.where(total(measured) > 0, total(measured), np.nan))

    own = {
        "conversations": total(measured).astype(int).tolist(),
        "turns": total([sum(spoken[row] for row in rows) for rows in parts]).astype(int).tolist(),
        "unhappy": total(arcs.ended_unhappy).astype(int).tolist(),
        "unhappy_share": mean(arcs.ended_unhappy),
        **{name: mean(getattr(arcs, name)) for name in MEASURES},
    }
    dated = [position for position, title in enumerate(titles) if plain_name(title) in PERIODS]
    ranked = sorted(numbers, key=lambda key: ([key[p] for p in dated], -(own["end"][numbers[key]] or 0)))
    named = [[key[position] or None for key in ranked] for position in range(len(titles))]
    counted = [[cells[numbers[key]] for key in ranked] for cells in own.values()]
    return Summary(extended_header(titles, list(own)), named + counted)


def conversation_names(chats: ChatTable) -> list[str]:
    """Each conversation's id, or else its number."""
    return [conversation.id or str(number) for number, conversation in enumerate(chats.conversations, start=1)]


def spoken_rows(chats: ChatTable) -> np.ndarray:
    spoken = np.zeros(len(chats.table.rows), dtype=bool)
    for conversation, rows in zip(chats.conversations, chats.rows_of, strict=True):
        spoken[rows] = [not turn.is_blank for turn in conversation.turns]
    return spoken


def constant_columns(chats: ChatTable) -> dict[int, list[Any]]:
    """Each conversation's cell of the columns that never change within one, whatever their blanks, case and spaces."""
    table = chats.table
    skipped = {chats.columns.text, chats.columns.conversation, *prediction_columns(table.header)}
    found = {column: _constant_cells(chats, column) for column in range(len(table.header)) if column not in skipped}
    return {column: cells for column, cells in found.items() if cells and any(cell is not None for cell in cells)}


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


def _cells(numbers: np.ndarray) -> list[Any]:
    return [None if number != number else number + 0.0 for number in numbers.round(DECIMALS).tolist()]
