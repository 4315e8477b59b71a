"""Puts each conversation's rows in the order in which they were said."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...errors import InputError
from ..times import DAY_SECONDS, net_direction
from .columns import NO_COLUMN, ColumnNames, Columns, column_error, find_column, name_words, position_of
from .table import CLOCK, Seconds, Table, TimeColumn
from .time_columns import as_number, time_columns, unreadable_times

TURN_NUMBER_NAMES = (
    *("turn", "turnid", "turnno", "turnnumber", "turnindex", "turnidx"),
    *("utteranceid", "utteranceno", "utteranceindex", "utteranceidx"),
)
_ROW_ORDER = "in row order"
_KEEP_ROWS = "to keep the rows' order"
# Clocks without dates that lie this close together are taken for one sitting.
_SITTING_SECONDS = 6 * 3600

Chats = list[list[int]]


class Order(NamedTuple):
    """Each conversation's rows, how they were ordered in words, and any columns of times and of turn numbers used."""

    rows_of: Chats
    how: str
    times: TimeColumn | None = None
    numbers: int | None = None


def in_turn_order(table: Table, chats: Chats, columns: Columns, names: ColumnNames, date_order: str | None) -> Order:
    """Each conversation's rows by time, or else by turn number, or else as they stand."""
    if names.time is None and table.times is not None:
        ordered = _by_time(chats, table.times, sort_chats=table.exported, ties_follow_file=False)
        return Order(ordered, "in the file's order" if sorted(ordered) == sorted(chats) else "in time order")
    names = names.over(table.names)
    named = find_column("time", table.header, names)
    if named is None and names.time is not None:
        return Order(chats, _ROW_ORDER)
    found = time_columns(table, vars(columns).values(), named, date_order)
    if named is not None and not found:
        raise column_error(f"'{table.header[named]}' holds no times", "time", table.header, _KEEP_ROWS)
    if not found and (name := unreadable_times(table)):
        raise InputError(
            f"the times in '{name}' cannot be read; write them as 2026-03-02 09:05, or pass --time_column {NO_COLUMN} "
            f"{_KEEP_ROWS}"
        )
    how, numbers = _ROW_ORDER, None
    if named is None:
        found = [times for times in found if _tells_order(times, chats, table, columns.speaker)]
        if (number := position_of(table.header, *TURN_NUMBER_NAMES)) is not None:
            found = [times for times in found if times.kind != CLOCK]  # such as the cue times of a film
            if numbered := _by_number(chats, [as_number(row[number]) for row in table.rows]):
                chats, how, numbers = numbered, f"in order of '{table.header[number]}'", number
    if not found:
        return Order(chats, how, numbers=numbers)

    best = max(times.merit for times in found)
    rivals = [times for times in found if times.merit == best]
    orders = [_by_column(table, chats, times, named is not None, numbers is not None) for times in rivals]
    if any(order != orders[0] for order in orders):
        cause = " and ".join(f"'{times.name}'" for times in rivals) + " put the turns in different orders"
        raise column_error(cause, "time", table.header, _KEEP_ROWS)
    is_doubtful = rivals[0].rank < 0 or (rivals[0].rank == 0 and rivals[0].has_only_days)
    if named is None and is_doubtful and sorted(orders[0]) != sorted(chats):
        raise column_error(f"'{rivals[0].name}' may say when each message was sent", "time", table.header, _KEEP_ROWS)
    return Order(orders[0], f"in time order by '{rivals[0].name}'", rivals[0], numbers)


def _tells_order(times: TimeColumn, chats: Chats, table: Table, speaker: int | None) -> bool:
    """False for a date of the whole conversation, or of each speaker, such as when their account was made."""
    seconds = times.readings[0]
    if not any(len({seconds[row] for row in rows} - {None}) > 1 for rows in chats):
        return False
    if speaker is None or times.rank == 2 or len(name_words(times.name)) == times.rank:
        return True
    speakers = table.texts(speaker)
    return not len(set(zip(speakers, seconds, strict=True))) == len(set(speakers)) < len(speakers)


def _by_number(chats: Chats, numbers: Sequence[float | None]) -> Chats | None:
    if None in numbers or any(len({numbers[row] for row in rows}) < len(rows) for rows in chats):
        return None
    return [sorted(rows, key=lambda row: numbers[row] or 0) for rows in chats]


def _by_column(table: Table, chats: Chats, times: TimeColumn, named: bool, numbered: bool) -> Chats:
    if times.kind == CLOCK:
        seconds = list(times.readings[0])
        for rows in chats:
            if not _count_days(seconds, rows) and not named:
                cause = f"the clocks in '{times.name}' go back and forth from {table.place(rows[0])}, and have no dates"
                raise InputError(
                    f"{cause}; pass --time_column '{times.name}' if they are of one day, or --time_column {NO_COLUMN} "
                    f"{_KEEP_ROWS}"
                )
        return _by_time(chats, seconds)
    first, *others = (_by_time(chats, s, sort_chats=table.exported, forwards=numbered) for s in times.readings)
    if others and sorted(others[0]) != sorted(first):
        raise InputError(
            f"the dates in '{times.name}' fit both day first and month first, which give different orders; pass "
            "--date_order day_first or --date_order month_first"
        )
    return first


def _count_days(seconds: list[float | None], rows: Sequence[int]) -> bool:
    """Adds a day to the clocks that lie past midnight. False if it cannot be told which do."""
    clocks = {row: clock for row in rows if (clock := seconds[row]) is not None}
    steps = [later - earlier for earlier, later in pairwise(clocks.values())]
    if all(step >= 0 for step in steps):
        return True
    ordered = sorted(clocks.values())
    gap, start = max((b - a, b % DAY_SECONDS) for a, b in pairwise([*ordered, ordered[0] + DAY_SECONDS]))
    if DAY_SECONDS - gap <= _SITTING_SECONDS:
        days = [int(clock < start) for clock in clocks.values()]
    elif all(step >= 0 or step < -DAY_SECONDS / 2 for step in steps):
        days = list(accumulate((step < 0 for step in steps), initial=0))
    else:
        return len(steps) > 1 and all(step <= 0 for step in steps)
    for (row, clock), day in zip(clocks.items(), days, strict=True):
        seconds[row] = clock + day * DAY_SECONDS
    return True


def _by_time(
    chats: Chats, seconds: Seconds, *, sort_chats: bool = False, forwards: bool = False, ties_follow_file: bool = True
) -> Chats:
    """Rows with equal times follow the file's direction, and a row without one stays behind its neighbour."""
    directions = [0 if forwards else net_direction([seconds[row] for row in rows]) for rows in chats]
    overall = sum(directions) if ties_follow_file else 0
    ordered = []
    for rows, direction in zip(chats, directions, strict=True):
        rows = rows[::-1] if (direction or overall) < 0 else rows
        latest = next((time for row in rows if (time := seconds[row]) is not None), 0.0)
        times = {row: (latest := latest if (time := seconds[row]) is None else time) for row in rows}
        ordered.append((min(times.values()), sorted(rows, key=times.__getitem__)))
    if sort_chats:
        ordered.sort(key=lambda chat: chat[0])
    return [rows for _, rows in ordered]
