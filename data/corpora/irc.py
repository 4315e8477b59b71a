"""IRC logs, with the reply links of the Ubuntu disentanglement corpus."""

import re
from itertools import islice
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..formats.delimited import lines_of
from ..limits import check_bytes, check_rows
from ..tables.grid import HEADER_SEARCH_ROWS
from ..tables.table import Table
from ..text import read_text

_LOG_SUFFIX, _LINKS_SUFFIX = ".raw.txt", ".annotation.txt"
_TIME = r"\[(?P<time>[^\]]{4,30})\]\s+"
_SPEAKER = r"<(?P<nick>[^>]{1,60})>|\* (?P<actor>\S+)|\((?P<outsider>[^\s/]+)/#[^\s)]+\)"
_MESSAGE = re.compile(rf"\s*{_TIME}(?:{_SPEAKER})(?P<text>.*)", re.DOTALL)
_NOTICE = re.compile(rf"\s*({_TIME})?(===|\*\*\*|-->|<--|-\S+-\s)")
_LINK = re.compile(r"\s*(\d{1,9})[\s,;]+(\d{1,9})[\s,;-]*")


def is_irc_log(text: str) -> bool:
    opening = islice((line for line in lines_of(text) if line.strip() and not _NOTICE.match(line)), HEADER_SEARCH_ROWS)
    matches = list(map(_MESSAGE.match, opening))
    return any(matches) and 2 * sum(map(bool, matches)) >= len(matches)


def irc_logs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name.lower().endswith(_LOG_SUFFIX))


def read_irc_folder(logs: list[Path], encoding: str | None) -> Table:
    check_bytes(sum(log.stat().st_size for log in logs))
    rows: list[Any] = []
    for log in logs:
        try:
            if _links_file(log) is None:
                raise InputError(f"its reply links are missing: put its {_LINKS_SUFFIX} file beside it")
            table = read_irc_log(log, read_text(log, encoding))
        except InputError as error:
            raise InputError(f"{log.name}: {error}") from None
        rows += table.rows
        check_rows(len(rows))
    return Table(table.header, rows)  # pyright: ignore[reportPossiblyUnboundVariable]


def read_irc_log(path: Path, text: str) -> Table:
    """One conversation or, with an annotation file beside the log, one per thread of linked messages."""
    check_rows(text.count("\n"))
    # The links count "\n" alone; messages hold other characters that Python would take for line ends.
    lines = text.split("\n" if "\n" in text else "\r")
    messages = {
        number: [match["time"], (match["nick"] or match["actor"] or match["outsider"]).strip(), match["text"].strip()]
        for number, line in enumerate(lines)
        if (match := _MESSAGE.match(line))
    }
    links_file = _links_file(path)
    # A title is harmless in a log alone, but would shift every link.
    first = 0 if links_file else min(messages, default=0)
    for number, line in enumerate(lines[first:], start=first):
        if number not in messages and line.strip() and not _NOTICE.match(line):
            raise InputError(f"line {number + 1} is not '[time] <nick> text' or a notice")
    if links_file is None:
        return Table(["time", "speaker", "text"], list(messages.values()), [number + 1 for number in messages])

    parents = _parents(links_file, lines, messages)
    thread_of: dict[int, int] = {}
    position_of: dict[int, int] = {}
    sizes: dict[int, int] = {}
    rows: list[Any] = []
    for number in sorted(parents):
        parent = parents[number]
        thread = thread_of[number] = number if parent is None else thread_of[parent]
        position_of[number] = sizes.get(thread, 0)
        sizes[thread] = position_of[number] + 1
        link = None if parent is None else position_of[parent]
        rows.append([f"{path.name[: -len(_LOG_SUFFIX)]}:{thread}", *messages[number], link])
    return Table(["conversation_id", "time", "speaker", "text", "reply_to"], rows, [n + 1 for n in sorted(parents)])


def _parents(links_file: Path, lines: list[str], messages: dict[int, Any]) -> dict[int, int | None]:
    """The linked messages, each with the latest of its parents. Notices are no turns."""
    parents: dict[int, int | None] = {}
    for place, line in enumerate(lines_of(read_text(links_file, None)), start=1):
        if not line.strip():
            continue
        if (match := _LINK.fullmatch(line)) is None:
            raise InputError(f"line {place} of {links_file.name} is not 'parent child -'")
        parent, child = sorted(map(int, match.groups()))
        if child >= len(lines) or not (lines[parent].strip() and lines[child].strip()):
            raise InputError(
                f"line {place} of {links_file.name} links to an empty or missing line; the links count the log's "
                "lines from 0, so none may be added or removed"
            )
        for number in (number for number in (parent, child) if number in messages):
            parents.setdefault(number, None)
        if parent != child and parent in messages and child in messages:
            parents[child] = max(parent, parents[child] or 0)
    return parents


def _links_file(log: Path) -> Path | None:
    beside = log.with_name(log.name[: -len(_LOG_SUFFIX)] + _LINKS_SUFFIX)
    return beside if log.name.lower().endswith(_LOG_SUFFIX) and beside.is_file() else None
