"""When each message was sent, and the day, week or month of that."""

from datetime import date, datetime, timedelta
from functools import cache

import numpy as np

from ..data.tables.columns import column_error
from ..data.tables.table import CLOCK, DATE, ChatTable, TimeColumn
from ..data.tables.time_columns import moment_of_number, time_columns
from ..data.times import DAY_SECONDS, NO_YEAR, date_readings, epoch_seconds
from ..errors import InputError

PERIODS = ("day", "week", "month")

_FIRST_DAY = date(1970, 1, 1)


def sent_seconds(chats: ChatTable) -> np.ndarray:
    """Each row's time on the clock that the file shows, in seconds since 1970, or NaN for a row without one.

    Raises:
        InputError: The file has no dates, or they can be read in two ways.
    """
    times = _dated_column(chats)
    if len(times.readings) > 1:
        raise InputError(
            f"the dates in '{times.name}' fit both day first and month first; pass --date_order day_first or "
            "--date_order month_first"
        )
    [seconds] = times.readings
    if times.kind != DATE:
        seconds = [None if number is None else epoch_seconds(moment_of_number(number)) for number in seconds]
    elif any(map(_zone_seconds, chats.table.sample(times.position)[0])):
        zones = (_zone_seconds(cells[times.position]) for cells in chats.table.rows)
        seconds = [second and second + zone for second, zone in zip(seconds, zones, strict=True)]
    known = np.array(seconds, dtype=np.float64)
    if np.isnan(known).all() or period_of(np.nanmax(known) // DAY_SECONDS, "month")[:4] <= NO_YEAR:
        raise InputError(f"the times in '{times.name}' have no full dates; name another column with --time_column")
    return known


@cache
def period_of(day: float, period: str) -> str:
    """A day since 1970 as `2026-03-04`, as its week's Monday `2026-03-02`, or as its month `2026-03`."""
    moment = _FIRST_DAY + timedelta(day)
    if period == "week":
        moment -= timedelta(moment.weekday())
    return moment.isoformat()[: 7 if period == "month" else 10]


def _dated_column(chats: ChatTable) -> TimeColumn:
    if chats.ordered_by is not None and chats.ordered_by.kind != CLOCK:
        return chats.ordered_by
    table = chats.table
    found = time_columns(table, vars(chats.columns).values(), None, chats.date_order)
    if dated := [times for times in found if times.kind != CLOCK and times.rank >= 0]:
        return max(dated, key=lambda times: times.merit)
    raise column_error("no column says on which day a message was sent", "time", table.header)


def _zone_seconds(cell: object) -> float:
    moment: datetime | None = max(date_readings(cell), key=bool)
    return offset.total_seconds() if moment and (offset := moment.utcoffset()) else 0
