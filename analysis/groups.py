"""Sorts conversations by agent, week or any column."""

from collections.abc import Sequence

from ..data.tables.columns import listed, plain_name
from ..data.tables.table import ChatTable
from ..data.times import DAY_SECONDS
from ..errors import InputError
from .customers import Customers, agent_column, answering, column_named, column_values
from .periods import PERIODS, period_of, sent_seconds

# What goes on for longer is a running chat, not a ticket, and counts for each of its periods.
LONGEST_TICKET_DAYS = 30

Key = tuple[str, ...]


def grouping(chats: ChatTable, customers: Customers, name: str) -> tuple[str, list[str]]:
    """The title of what `name` groups by, and each row's value of it. A row without one has its neighbour's."""
    header, plain, column = chats.table.header, plain_name(name), column_named(chats, name)
    if column is None and plain == "agent":
        column = agent_column(chats)
    title = plain if column is None else header[column]
    if column is None and plain in PERIODS:
        return title, _periods(chats, plain)
    is_who_answers = plain == "agent" and column in (None, chats.columns.speaker)
    if is_who_answers and customers.rule and any(names := answering(chats, customers)):
        return title, _filled(chats, names)
    if column is None:
        advice = "say who the customer is with --customer" if plain == "agent" else f"or use {', '.join(PERIODS)}"
        raise InputError(f"there is no column '{name}' to group by (columns found: {listed(header)}); {advice}")
    return title, _filled(chats, column_values(chats, column))


def names_in(chats: ChatTable, by: Sequence[str]) -> list[str]:
    """`agent,week` is two names, unless a column is called that."""
    return [name for given in by for name in (given.split(",") if column_named(chats, given) is None else [given])]


def parts_of(chats: ChatTable, values: Sequence[Sequence[str]]) -> tuple[list[Key], list[list[int]]]:
    """Each conversation's rows under their key. One whose values change, as at a handover, gives several parts."""
    keys, parts = [], []
    for rows in chats.rows_of:
        own: dict[Key, list[int]] = {}
        for key, row in zip(zip(*([column[row] for row in rows] for column in values), strict=True), rows, strict=True):
            own.setdefault(key, []).append(row)
        keys += own
        parts += own.values()
    return keys, parts


def _periods(chats: ChatTable, period: str) -> list[str]:
    days = (sent_seconds(chats) // DAY_SECONDS).tolist()
    values = [""] * len(days)
    for rows in chats.rows_of:
        dated = [row for row in rows if days[row] == days[row]]
        if dated and len(chats.rows_of) > 1 and days[dated[-1]] - days[dated[0]] <= LONGEST_TICKET_DAYS:
            dated = dated[:1]
        for row in dated:
            values[row] = period_of(days[row], period)
    return _filled(chats, values)


def _filled(chats: ChatTable, values: list[str]) -> list[str]:
    """A blank takes the latest value of its conversation or, at the start, the first."""
    for rows in chats.rows_of:
        latest = next((values[row] for row in rows if values[row]), "")
        for row in rows:
            latest = values[row] = values[row] or latest
    return values
