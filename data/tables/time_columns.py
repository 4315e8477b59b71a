"""Finds the columns of a table that may say when each message was sent, by their cells as well as their names."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any

from ..times import clock_seconds, date_readings, epoch_seconds, fitting_readings
from .columns import looks_like_id, name_words, plain_name
from .table import CLOCK, DATE, NUMBER, Seconds, Table, TimeColumn

_SENT_NAME = re.compile(
    r"(?:message|msg|comment)?(?:timestamp|ts|sent|created|posted|start|begin)(?:at|on|time|date|utc|ms)*"
)
_TIME_WORDS = {
    *("time", "date", "datetime", "timestamp", "day", "when", "created", "sent", "posted", "datum", "zeit", "uhrzeit"),
    *("fecha", "hora", "data", "heure", "ora", "tijd", "дата", "время", "日期", "时间", "日付", "日時", "날짜", "시간"),
}
_OTHER_TIME_WORDS = {
    *("edited", "edit", "updated", "update", "modified", "deleted", "read", "seen", "closed", "solved", "resolved"),
    *("due", "deadline", "expires", "birth", "birthday", "dob", "since", "signup", "joined", "registered", "login"),
    *("end", "ended", "duration", "elapsed", "wait", "handle", "response", "latency", "length", "spent", "version"),
    *("order", "delivery", "purchase", "exported", "annotated", "labelled", "labeled", "reviewed", "phone", "last"),
}
_SPREADSHEET_DAYS = (36_526, 60_000)  # the years 2000 to 2064
_EPOCH_SECONDS = (1e9, 2.2e9)  # the years 2001 to 2039
_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)
_FIRST_DAY_OF_1970 = datetime(1970, 1, 1).toordinal()
_DATE_DIGITS = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")


def time_columns(table: Table, taken: Collection[int | None], named: int | None, order: str | None) -> list[TimeColumn]:
    """Every column that may be the time, or only the `named` one. Days and clocks in two columns count as one."""
    found: dict[int, TimeColumn] = {}
    has_days = any(any(date_readings(cell)) for cells in table.rows[:1] for cell in cells)
    for column, name in enumerate(table.header):
        if (column not in taken or column == named) and (kind := _kind(table, column, column == named, has_days)):
            cells = [row[column] for row in table.rows]
            found[column] = TimeColumn(name, column, kind, _rank(name), _readings(cells, kind, order))
    days = [column for column, times in found.items() if times.has_only_days and (times.rank >= 0 or column == named)]
    for clock in [column for column, times in found.items() if times.kind == CLOCK and days]:
        day = named if named in days else min(days, key=lambda day: (found[day].rank <= 0, abs(clock - 0.5 - day)))
        found[clock] = _joined(found[day], found[clock])
        named = clock if named == day else named
    if named is None:
        return list(found.values())
    return [found[named]] if named in found else []


def unreadable_times(table: Table) -> str | None:
    """The name of a column that should hold times, and has clocks in it, in a spelling that is not understood."""
    for column, name in enumerate(table.header):
        cells = table.sample(column)[0] if _rank(name) > 0 else []
        clocked = {cell for cell in cells if isinstance(cell, str) and re.search(r"[^\d:.,]\s*\d\d?:\d\d", cell)}
        if len(clocked) > 1 and _kind(table, column, named=True, has_days=False) is None:
            return name
    return None


def as_number(cell: Any) -> float | None:
    try:
        number = float(cell.replace(",", ".") if isinstance(cell, str) else cell)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and not isinstance(cell, bool) else None


def moment_of_number(number: float) -> datetime | None:
    """The date that a number stands for: in digits such as 20260302, as a spreadsheet's days, or since 1970."""
    if _DATE_DIGITS.fullmatch(digits := f"{number:.0f}"):
        with suppress(ValueError):
            return datetime.strptime(digits.ljust(14, "0"), "%Y%m%d%H%M%S")
    if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
        return datetime(1899, 12, 30) + timedelta(number)
    unit = next((unit for unit in _EPOCH_UNITS if _EPOCH_SECONDS[0] <= number / unit < _EPOCH_SECONDS[1]), None)
    return None if unit is None else datetime.fromtimestamp(number / unit, timezone.utc)


def _rank(name: str) -> int:
    if not _OTHER_TIME_WORDS.isdisjoint(name_words(name)):
        return -1
    return 2 if _SENT_NAME.fullmatch(plain_name(name)) else int(not _TIME_WORDS.isdisjoint(name_words(name)))


def _kind(table: Table, column: int, named: bool, has_days: bool) -> str | None:
    name = table.header[column]
    cells, share = table.sample(column)
    rank = 2 if named else _rank(name)
    if share <= (0 if rank > 0 else 0.5) or (rank <= 0 and looks_like_id(name)):
        return None

    def most(values: Sequence[Any]) -> bool:
        return 2 * sum(value is not None for value in values) >= len(cells)

    if most([max(date_readings(cell), key=bool) for cell in cells]):
        return DATE
    if rank < 0:
        return None
    clocks, numbers = list(map(clock_seconds, cells)), list(map(as_number, cells))
    # "17.05" is a Finnish clock, but as likely a price or a duration, unless the day is in another column.
    if most(clocks) and (not most(numbers) or (rank == 1 and has_days)):
        are_durations = rank < 2 and max(clock or 0 for clock in clocks) < 3600 and not has_days
        return None if are_durations else CLOCK
    known = [number for number in numbers if number is not None]
    return NUMBER if most(numbers) and _are_moments(known, rank) else None


def _are_moments(numbers: Sequence[float], rank: int) -> bool:
    """Small numbers under a name such as `time` are as likely to be durations."""
    low, high = min(numbers), max(numbers)
    if rank == 2:
        return not set(numbers) <= {0, 1}  # a flag called `sent`
    since_1970 = any(_EPOCH_SECONDS[0] * unit <= low and high < _EPOCH_SECONDS[1] * unit for unit in _EPOCH_UNITS)
    in_days = _SPREADSHEET_DAYS[0] <= low and high < min(_SPREADSHEET_DAYS[1], low + 3660)
    in_digits = all(_DATE_DIGITS.fullmatch(f"{number:.0f}") for number in numbers)
    return since_1970 or (rank == 1 and (in_days or in_digits))


def _readings(cells: Sequence[Any], kind: str, date_order: str | None) -> list[Seconds]:
    if kind == DATE:
        return [list(map(_known_seconds, moments)) for moments in fitting_readings(cells, date_order)]
    return [list(map(clock_seconds if kind == CLOCK else as_number, cells))]


def _known_seconds(moment: datetime | None) -> float | None:
    """Programs write 1970 or the year 1 for a time that they lack."""
    return None if moment is None or moment.toordinal() <= _FIRST_DAY_OF_1970 else epoch_seconds(moment)


def _joined(days: TimeColumn, clocks: TimeColumn) -> TimeColumn:
    readings: list[Seconds] = [
        [None if d is None or c is None else d + c for d, c in zip(reading, clocks.readings[0], strict=True)]
        for reading in days.readings
    ]
    return TimeColumn(f"{days.name}' and '{clocks.name}", days.position, DATE, max(days.rank, clocks.rank), readings)
