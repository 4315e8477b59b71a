"""Reads dates and clocks as people and programs write them, in any locale."""

import importlib
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta, timezone
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from ..errors import InputError

DATE_ORDERS = ("day_first", "month_first", "year_first")
DAY_SECONDS = 86_400

# Where two of these spell a word alike, the first one's meaning holds.
_LOCALES = (
    "en en_GB es es_MX pt fr de it nl ru uk pl cs sk tr id ms vi th ko ja zh zh_Hant ar fa he hi bn ur ta te mr gu "
    "el hu ro bg sv da nb fi ca sw fil"
)
_LONGEST_TIME = 100
NO_YEAR = "1972"  # stands in for a year that is left out: a leap year, and before any chat
_BUDDHIST_ERA = 543
_EPOCH = datetime(1970, 1, 1)

_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{1,4}) ?([./년年-]) ?(\d{1,2}) ?[./월月-] ?(\d{1,4})(?![\d:])[.일日]?")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([./-])(\d\d?)\.?(?=,?\s+\d\d?:\d\d)")
_MONTH_BETWEEN_DASHES = re.compile(r"-[A-Za-z]{3}-")  # as in 02-MAR-26 09.05.00, whose clock looks like a date
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)[T _](\d\d):?(\d\d):?(?=\d\d)")
_CLOCK = re.compile(
    r"(?P<before>\D*?)(?P<hour>\d{1,2})(?:(?:[:.]| ?[h時时시] ?)(?P<minute>\d\d)|(?= ?[AaPp]\.?[Mm]))"
    r"(?:[:.分](?P<second>\d\d)(?P<part>[.,]\d{1,9})?)?"
    r"(?P<after>\D*?)(?:(?P<sign>[+-])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?\D*)?"
)
_CLOCK_AMONG_WORDS = re.compile(
    r"(?<!\d)\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d(?:\.\d+)?|(?= ?[AaPp]\.?[Mm]\b))"
    r"(?:\D*?[+-]\d\d?(?::?\d\d)?|\D*$)?"
)
_INVISIBLE = dict.fromkeys(map(ord, "\u200e\u200f\u061c")) | {0xA0: " ", 0x202F: " "}

Readings = tuple[datetime | None, ...]
_NO_READING: Readings = (None,) * len(DATE_ORDERS)


def date_readings(cell: Any) -> Readings:
    """The moment that a cell names under each of `DATE_ORDERS`, or None under an order that it does not fit."""
    if isinstance(cell, date):
        moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
        return (moment,) * len(DATE_ORDERS) if cell == cell else _NO_READING  # pandas' NaT is a date
    if not isinstance(cell, str) or len(cell) > _LONGEST_TIME:
        return _NO_READING
    if cell[4:5] == cell[7:8] == "-":
        try:
            return (datetime.fromisoformat(cell),) * len(DATE_ORDERS)
        except ValueError:
            pass
    text = cell if cell.isascii() else cell.translate(_INVISIBLE)
    if found := _COMPACT.match(text):
        text = found.expand(r"\1-\2-\3 \4:\5:") + text[found.end() :]
    if found := _DAY_AND_MONTH.match(text):
        text = f"{found[0].rstrip('.')}{found[2]}{NO_YEAR}{text[found.end() :]}"
    if (found := _NUMERIC_DATE.search(text)) and not _MONTH_BETWEEN_DASHES.search(text, 0, found.start()):
        days, before = _numeric_days(*found.groups()), text[: found.start()]
        clock_text = before if ":" in before else text[found.end() :]
    else:
        found = _CLOCK_AMONG_WORDS.search(text)
        clock_text = found[0] if found else ""
        words = text.replace(clock_text, " ").partition(" (")[0] if found else text
        days = (_worded_day(words, has_clock=bool(found)),) * len(DATE_ORDERS)
    clock = _clock(clock_text) or (None if any(map(str.isdigit, clock_text)) else time())
    return _NO_READING if clock is None else tuple([day and datetime.combine(day, clock) for day in days])


def fitting_readings(cells: Sequence[Any], date_order: str | None) -> list[list[datetime | None]]:
    """A column's moments under `date_order` or else day or month first, whichever fits more cells; on a tie, both."""
    readings = list(map(date_readings, cells))
    if date_order is not None:
        return [_over_new_year([reading[DATE_ORDERS.index(date_order)] for reading in readings])]
    day_first, month_first = ([reading[order] for reading in readings] for order in (0, 1))
    if day_first == month_first:
        return [_over_new_year(day_first)]
    day_first, month_first = _over_new_year(day_first), _over_new_year(month_first)
    lead = month_first.count(None) - day_first.count(None)
    if lead == 0 and day_first != month_first:
        return [day_first, month_first]
    return [day_first if lead >= 0 else month_first]


def chronological_reading(cells: Sequence[Any], date_order: str | None) -> tuple[list[datetime | None], bool]:
    """A log's moments under the reading in which they run most steadily, and whether no other does as well."""
    readings = fitting_readings(cells, date_order)
    if len(readings) == 1:
        return readings[0], True
    directions = [net_direction(list(map(epoch_seconds, moments))) for moments in readings]
    steadiness = [(abs(direction), direction) for direction in directions]
    return readings[steadiness.index(max(steadiness))], directions[0] != directions[1]


def log_order(seconds: Sequence[float | None]) -> list[float | None]:
    """Times to sort a log by. They keep its order, even where a clock was put back, unless it runs backwards."""
    known = [second for second in seconds if second is not None]
    if len(set(known)) > 1 and all(later <= earlier for earlier, later in pairwise(known)):
        return list(seconds)
    return [known[0] if known else None] * len(seconds)


def clock_seconds(cell: Any) -> float | None:
    """The seconds since midnight of a cell that holds a time of day and no date."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, str) and len(cell) <= _LONGEST_TIME and re.search(r"\d:\d\d|^\d\d?\.\d\d(\.\d\d)?$", cell):
        cell = _clock(cell.translate(_INVISIBLE))
    if not isinstance(cell, time):
        return None
    return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6


def epoch_seconds(moment: datetime | None) -> float | None:
    """Seconds since 1970. A moment without a time zone counts as UTC."""
    if moment is None:
        return None
    return (moment - _EPOCH).total_seconds() if moment.tzinfo is None else moment.timestamp()


def net_direction(seconds: Sequence[float | None]) -> int:
    """How many more steps go forwards than backwards."""
    known = [second for second in seconds if second is not None]
    return sum([(earlier < later) - (later < earlier) for earlier, later in pairwise(known)])


def _over_new_year(moments: list[datetime | None]) -> list[datetime | None]:
    """Where dates without a year fall in both December and January, the later months belong to the year before."""
    year = int(NO_YEAR)
    if not {1, 12} <= {moment.month for moment in moments if moment and moment.year == year}:
        return moments
    return [m.replace(year=year - 1) if m and m.year == year and m.month > 6 else m for m in moments]


@lru_cache(maxsize=2**12)
def _numeric_days(first: str, separator: str, second: str, third: str) -> tuple[date | None, ...]:
    year_first = _day(first, int(second), third)
    if len(first) > 2 or separator in "년年":
        return (year_first,) * len(DATE_ORDERS)
    day_first = _day(third, int(second), first)
    # No country writes the month first with full stops, so that reading is only a last resort.
    return day_first, (separator == "." and day_first) or _day(third, int(first), second), year_first


@lru_cache(maxsize=2**12)
def _worded_day(text: str, *, has_clock: bool) -> date | None:
    numbers, words = re.findall(r"\d+", text), re.findall(r"[^\d\s,./()-]+", text.casefold())
    numbers += [NO_YEAR] * (has_clock and len(numbers) == 1)
    if len(numbers) != 2 or not 0 < len(words) <= 6:
        return None
    months = _locale_words()[0]
    # The last one, since a weekday may look like a month: "mar" is Tuesday in Spanish.
    month = next((months[word] for word in reversed(words) if word in months), None)
    day, year = sorted(numbers, key=len)
    return None if month is None else _day(year, month, day)


def _day(year: str, month: int, day: str) -> date | None:
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    number = int(year) + (0 if len(year) == 4 else 2000 if int(year) < 70 else 1900)
    try:
        return date(number - _BUDDHIST_ERA if number > 2400 else number, month, int(day)) if number >= 1900 else None
    except ValueError:
        return None


@lru_cache(maxsize=2**12)
def _clock(text: str) -> time | None:
    if (found := _CLOCK.fullmatch(text)) is None:
        return None
    hour = int(found["hour"])
    if 1 <= hour <= 12 and (period := _period(found["before"], found["after"])):
        late = 6 <= hour < 12 if period.startswith("night") else not period.startswith(("am", "morning", "midnight"))
        hour = hour % 12 + 12 * late
    microseconds = int(found["part"][1:7].ljust(6, "0")) if found["part"] else 0
    offset = timedelta(hours=int(found["zone_hours"] or 0), minutes=int(found["zone_minutes"] or 0))
    try:
        zoned = found["sign"] or found["after"].strip() in ("Z", "UTC", "GMT")
        zone = timezone(-offset if found["sign"] == "-" else offset) if zoned else None
        return time(hour, int(found["minute"] or 0), int(found["second"] or 0), microseconds, zone)
    except ValueError:
        return None


@lru_cache(maxsize=2**8)
def _period(before: str, after: str) -> str | None:
    """The part of the day that the words around a clock name, as CLDR calls it: "am", "evening1" and so on."""
    for word in map(_bare, (after, *after.split()[:1], before, *before.split()[-1:])):
        if word in ("am", "pm"):
            return word
        if word not in ("", "t", "z", "at", "utc", "gmt") and (period := _locale_words()[1].get(word)):
            return period
    return None


def _bare(words: str) -> str:
    return re.sub(r"[\s.,،\[\]()]+", "", words).casefold()


@cache
def _locale_words() -> tuple[dict[str, int], dict[str, str]]:
    """The months and the parts of the day by name."""
    try:
        babel: Any = importlib.import_module("babel")
    except ImportError:
        raise InputError("dates with words in them need the Babel library: pip install babel") from None
    months: dict[str, int] = {}
    periods: dict[str, str] = {}
    for locale in map(babel.Locale.parse, _LOCALES.split()):
        for context in ("format", "stand-alone"):
            for width in ("abbreviated", "wide"):
                for number, name in locale.months[context][width].items():
                    months.setdefault(_bare(name.split()[-1]), number)
                for period, name in locale.day_periods[context][width].items():
                    periods.setdefault(_bare(name), period)
    return months, periods
