"""LINE's "Export chat history": time, name and text between tabs, under a line for each day."""

import re
from collections.abc import Iterator

from ...errors import InputError
from ..documents import TEXT, Document
from ..times import date_readings
from .messages import Chat, Export, Message
from .text_logs import CLOCK, log_lines, opening_heads

_ENTRY = re.compile(rf"(?P<time>{CLOCK})\t(?:(?P<name>[^\t]*)(?:\t|$))?(?P<text>.*)")
_ON_DESKTOP = re.compile(r"\d{4}\.\d\d\.\d\d \w+\s+\d\d:\d\d [^\s:]+ (?![^\s:]+: )")
_MEDIA = re.compile(r"\[[^\[\]a-z\d\s][^\[\]\d\n]{1,24}\]|☎.*|\[(?:Location|位置情報|Contact|連絡先|Notes|ノート)\].*")


def read(document: Document) -> list[Chat] | None:
    if _ON_DESKTOP.match(document.text.lstrip()):
        raise InputError("LINE for a computer does not mark where a name ends; export the chat from the phone")
    heads = opening_heads(document.text, lambda line: _is_day(line) or _ENTRY.match(line))
    if len(heads) < 2 or heads[0] is not True or heads[1] is True:
        return None
    return [Chat(_messages(list(log_lines(document.text))), in_order=True)]


def _is_day(line: str) -> bool:
    return ":" not in line and any(date_readings(line.strip()))


def _messages(lines: list[str]) -> Iterator[Message]:
    day, index = "", 0
    while index < len(lines):
        entry, end = _ENTRY.match(lines[index]), index + 1
        if entry is None:
            day = lines[index].strip() if _is_day(lines[index]) else day
        else:
            end = _end_of_message(lines, index, entry["text"])
            text = "\n".join([entry["text"], *lines[index + 1 : end]]).strip()
            if "\n" in text and text[0] == text[-1] == '"':
                text = text[1:-1].replace('""', '"')
            name, time = entry["name"], f"{day} {entry['time']}"
            if name and text:
                yield Message(name, text, time, is_speech=not _MEDIA.fullmatch(text))
            else:
                yield Message("", text or name, time, is_speech=False)
        index = end


def _end_of_message(lines: list[str], start: int, text: str) -> int:
    """The next entry or day. Inside the quotes of a message of several lines, a date is only text."""
    quoted = text.startswith('"') and text.count('"') % 2 == 1
    end, first_day = start + 1, None
    while end < len(lines) and not _ENTRY.match(lines[end]):
        if _is_day(lines[end]):
            first_day = first_day or end
            if not quoted:
                break
        if quoted and lines[end].count('"') % 2:
            quoted, first_day = False, None
        end += 1
    return first_day or end


LINE = Export("LINE", TEXT, read)
