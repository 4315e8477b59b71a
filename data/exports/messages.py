"""What the reader of an export gives: chats of messages."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from ..documents import Document
from ..times import date_readings

_OPENING_RECORDS = 20


@dataclass(slots=True)
class Message:
    """One entry of a chat.

    Attributes:
        time: A moment, a position in a recording, or a date and clock as written.
        is_speech: False for a notice, a placeholder, a prompt or tool traffic. A message without text is none either.
        reply_to: The `id` of the message that it answers.
        speaker_id: Tells apart people of one name, and names those who have none.
        record: The program's own record, from which a label can be taken.
    """

    speaker: Any
    text: Any
    time: datetime | timedelta | str | None = None
    is_speech: bool = True
    id: Any = None
    reply_to: Any = None
    speaker_id: Any = None
    role: Any = None
    record: Mapping[str, Any] | None = None


@dataclass
class Chat:
    """One conversation, or a file's part of one.

    Attributes:
        name: By default the file's, if there are several.
        key: Parts with the same key, in several files, are one conversation.
        in_order: Whether the messages' own order is more to be trusted than their times, as on a travelling phone.
    """

    messages: Iterable[Message]
    name: Any = None
    key: Any = None
    in_order: bool = False


@dataclass(frozen=True)
class Export:
    """A format.

    Attributes:
        read: Gives None for a file of another format, and may fail as it likes on a damaged file of its own.
        is_recording: Whether a file of the same name in another format would be the same recording.
    """

    name: str
    suffixes: tuple[str, ...]
    read: Callable[[Document], Iterable[Chat] | None]
    is_recording: bool = False


def from_epoch(count: Any) -> datetime | None:
    """Reads seconds since 1970, or milliseconds if seconds would lie beyond the year 5000."""
    if count in (None, ""):
        return None
    number = float(count)
    return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, timezone.utc)


def from_iso(text: Any) -> datetime | None:
    return date_readings(text)[0]


def has_keys(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def opens_with(records: Any, *keys: str) -> bool:
    """Whether one of a list's first records has these keys. The very first may be a notice, or damaged."""
    return isinstance(records, list) and any(has_keys(record, *keys) for record in records[:_OPENING_RECORDS])


def records_in(document: Document, *wrappers: str) -> list[Any]:
    """The records of JSON Lines, of a list, or of the list under one of an object's `wrappers`."""
    records = []
    for value in document.values:
        wrapped = (value[key] for key in wrappers if has_keys(value, key) and isinstance(value[key], list))
        records += value if isinstance(value, list) else next(wrapped, [value])
    return records


def first(records: Any) -> Any:
    return records[0] if isinstance(records, list) and records else None
