"""What the exports in plain text share: a line opens each message, and other lines continue it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from ..formats.delimited import lines_of

_SPACE, _LETTER = r"[ \xa0\u202f]", r"[^\d\s\[\]:,]"
# A clock with any locale's word for the half of the day.
CLOCK = rf"(?:{_LETTER}{{1,8}}{_SPACE}?)?\d\d?[:.]\d\d(?:[:.]\d\d)?(?:{_SPACE}?{_LETTER}{{1,8}}(?:{_SPACE}[Mm]\.)?)?"

_TITLE_LINES = 5
_OPENING_LINES = 200
# Byte-order and direction marks, but for U+200E, with which WhatsApp marks what it wrote itself.
_MARKS = re.compile("[\ufeff\u200f\u061c\u202a-\u202e\u2066-\u2069]")

Head = TypeVar("Head")


def without_marks(text: str) -> str:
    return text if text.isascii() else _MARKS.sub("", text).replace("\u200e", "")


def log_lines(text: str) -> Iterator[str]:
    return (unicodedata.normalize("NFC", _MARKS.sub("", line.rstrip("\r\n"))) for line in lines_of(text))


def opening_heads(text: str, head: Callable[[str], Head | None]) -> list[Head]:
    """What `head` makes of the first lines that it knows, if only a title is above them, and else nothing."""
    lines = [line for line in islice(log_lines(text), _OPENING_LINES) if line.strip()]
    heads = list(map(head, lines))
    start = next((index for index, found in enumerate(heads) if found), len(heads))
    found = [found for found in heads if found]
    # Lines with colons may be a transcript, into which someone has pasted a line of a chat.
    return found if start <= _TITLE_LINES and len(found) > sum(":" in line for line in lines[:start]) else []


def entries(lines: Iterable[str], head: Callable[[str], Head | None]) -> Iterator[tuple[Head, list[str]]]:
    """What `head` makes of each line that it knows, with the lines up to the next. Earlier lines are a title."""
    current, below = None, []
    for line in lines:
        if found := head(line):
            if current:
                yield current, below
            current, below = found, []
        else:
            below.append(line)
    if current:
        yield current, below
