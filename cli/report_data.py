"""What the report shows, in the form that `report/data.js` reads. The measures are those of `compm summarize`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from compm import InputError
from compm.analysis.arcs import UNHAPPY, arcs_of
from compm.analysis.customers import Customers, column_values, find_customers
from compm.analysis.groups import grouping, parts_of
from compm.analysis.negativity import is_negative, negativity
from compm.analysis.periods import sent_seconds
from compm.analysis.summaries import DECIMALS, MEASURES, constant_columns, conversation_names, feelings_of
from compm.data.results import Results
from compm.data.tables.columns import prediction_columns
from compm.data.tables.table import ChatTable, TimeColumn
from compm.data.tables.time_columns import time_columns

from .emotions import colours_of

MAX_COLUMNS = 50
# A column that changes within conversations is of use as a filter only if it has few values.
MAX_VALUES_OF_TURNS = 200

_OUTCOMES = (
    ("ended unhappy", "bad", f"Negativity was {UNHAPPY:.0%} or more at the end."),
    ("turned worse", "turning", "From the message shown on, negativity was clearly higher."),
    ("turned better", "good", "From the message shown on, negativity was clearly lower."),
)
_COURSES = [f"{start} → {end}" for start in ("calm", "unhappy") for end in ("calm", "unhappy")]


@dataclass(frozen=True)
class _Column:
    """`cells` has each row's text. `groups` says whether conversations can be compared by it."""

    name: str
    cells: list[str]
    groups: bool


def report_data(results: Results, customer: str | None) -> dict[str, Any]:
    customers = find_customers(results.chats, customer)
    negative = [label for label in results.labels if is_negative(label)]
    feelings = feelings_of(results, customers, negative) if negative else np.full(len(customers.rows), np.nan)
    spoken = results.chats.spoken_rows().tolist()
    rows_of = [[row for row in rows if spoken[row]] for rows in results.chats.rows_of]
    columns = _columns(results.chats, customers)
    speakers, turns = _turns(results, customers, negative)
    conversations = [
        {"id": name, **measures, "turns": [turns[row] for row in rows]}
        for name, measures, rows in zip(
            conversation_names(results.chats), _measures(rows_of, feelings), rows_of, strict=True
        )
    ]
    return {
        "labels": results.labels,
        "colours": colours_of(results.labels),
        "negativeLabels": negative,
        "hasCustomer": customers.rule is not None,
        "whose": customers.description,
        "outcomes": _OUTCOMES if negative else (),
        "courses": _COURSES if negative else (),
        "speakers": speakers,
        "columns": [_coded(column, replace(results.chats, rows_of=rows_of), feelings) for column in columns],
        "conversations": conversations,
    }


def _measures(rows_of: Sequence[Sequence[int]], feelings: np.ndarray) -> Iterator[dict[str, Any]]:
    arcs = arcs_of(rows_of, feelings)
    measures = zip(*(_numbers(getattr(arcs, name)) for name in MEASURES), strict=True)
    outcomes = np.stack([arcs.ended_unhappy, arcs.shift > 0, arcs.shift < 0], axis=1).tolist()
    courses = np.where(np.isnan(arcs.end), -1, 2 * (arcs.start >= UNHAPPY) + arcs.ended_unhappy).tolist()
    for values, point, happened, course in zip(measures, arcs.turning_point.tolist(), outcomes, courses, strict=True):
        yield {
            **dict(zip(MEASURES, values, strict=True)),
            "turningPoint": None if point < 0 else point,
            "outcomes": [outcome for outcome, did in enumerate(happened) if did],
            "course": course,
        }


def _turns(results: Results, customers: Customers, negative: Sequence[str]) -> tuple[list[str], dict[int, list[Any]]]:
    """The speakers' names, and the turn of each row that has speech."""
    chats = results.chats
    by_row = list(
        zip(
            results.probabilities.argmax(1).tolist(),
            _numbers(results.probabilities.max(1)),
            _numbers(negativity(results, negative)) if negative else [None] * len(customers.rows),
            customers.rows.astype(int).tolist(),
            _times(chats),
            strict=True,
        )
    )
    speakers: dict[str, int] = {}
    turns = {
        row: [speakers.setdefault(turn.speaker, len(speakers)), turn.text, *by_row[row]]
        for conversation, rows in zip(chats.conversations, chats.rows_of, strict=True)
        for turn, row in zip(conversation.turns, rows, strict=True)
        if not turn.is_blank
    }
    return list(speakers), turns


def _times(chats: ChatTable) -> Sequence[float | str | None]:
    """Each row's seconds since 1970 or, where the file has no certain dates, its time as written."""
    with suppress(InputError):
        return _numbers(sent_seconds(chats))
    found = [times for times in _time_columns(chats) if times.rank > 0 or times is chats.ordered_by]
    return column_values(chats, found[0].position) if found else [None] * len(chats.table.rows)


def _time_columns(chats: ChatTable) -> list[TimeColumn]:
    if chats.ordered_by is not None:
        return [chats.ordered_by]
    return time_columns(chats.table, vars(chats.columns).values(), None, chats.date_order)


def _columns(chats: ChatTable, customers: Customers) -> list[_Column]:
    """The agent, the columns that describe a conversation, those that sort its turns, and the week and the month."""
    header, constant = chats.table.header, constant_columns(chats)
    shown_otherwise = {*vars(chats.columns).values(), *prediction_columns(header)}
    shown_otherwise |= {times.position for times in _time_columns(chats) if times.rank >= 0}
    own = [column for column in range(len(header)) if column not in shown_otherwise and header[column]]
    found = _groupings(chats, customers, ["agent"])
    found += _groupings(chats, customers, [header[column] for column in own if column in constant][:MAX_COLUMNS])
    for column in [column for column in own if column not in constant][:MAX_COLUMNS]:
        cells = column_values(chats, column)
        if 1 < len(set(cells)) <= min(MAX_VALUES_OF_TURNS, len(cells) // 2):
            found.append(_Column(header[column], cells, groups=False))
    found += [period for period in _groupings(chats, customers, ["week", "month"]) if len(set(period.cells)) > 1]
    distinct: dict[str, _Column] = {}
    for column in found:
        distinct.setdefault(column.name, column)
    return list(distinct.values())


def _groupings(chats: ChatTable, customers: Customers, names: Sequence[str]) -> list[_Column]:
    """Those of the names by which this file's conversations can be grouped."""
    found = []
    for name in names:
        with suppress(InputError):
            found.append(_Column(*grouping(chats, customers, name), groups=True))
    return found


def _coded(column: _Column, chats: ChatTable, feelings: np.ndarray) -> dict[str, Any]:
    """A column's `values`, and for each conversation the code of its value or, if it has several, of each turn's.

    To compare groups, a conversation with several values, as after a handover, is measured in `parts`: one per code.
    """
    code_of: dict[str, int] = {}
    codes = [[code_of.setdefault(column.cells[row], len(code_of)) for row in rows] for rows in chats.rows_of]
    mixed = [number for number, own in enumerate(codes) if len(set(own)) > 1]
    parts = {}
    if column.groups:
        keys, rows_of = parts_of(replace(chats, rows_of=[chats.rows_of[number] for number in mixed]), [column.cells])
        measured = zip(keys, _measures(rows_of, feelings), strict=True)
        for number in mixed:
            own = (next(measured) for _ in set(codes[number]))
            parts[number] = {code_of[value]: measures for (value,), measures in own}
    cells = [own[0] if len(set(own)) == 1 else own for own in codes]
    return {"name": column.name, "groups": column.groups, "values": list(code_of), "cells": cells, "parts": parts}


def _numbers(values: np.ndarray) -> list[Any]:
    """Short numbers for JSON, which has no NaN."""
    rounded = values.astype(np.float64).round(DECIMALS).tolist()
    return [None if number != number else int(number) if number.is_integer() else number for number in rounded]
