"""Collects the chats of one export or several in a table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from ..conversation import as_text
from ..documents import Document
from ..limits import check_rows
from ..options import ReadOptions
from ..tables.columns import NO_COLUMN, ColumnNames
from ..tables.table import Table, parent_rows
from ..times import chronological_reading, epoch_seconds, log_order
from .messages import Chat, Message
from .text_logs import without_marks

_COLUMNS = ("conversation_id", "message_id", "reply_to", "time", "speaker", "role", "text", "notice")
_LABEL_KEYS = ("emotion", "label", "sentiment", "Emotion", "Label", "Sentiment")


@dataclass
class _Collected:
    name: str
    in_order: bool
    messages: list[Message] = field(default_factory=list)


class ExportTable:
    """A row per message, in the files' order. The words of what is not speech go under `notice`."""

    def __init__(self, options: ReadOptions) -> None:
        self.forms: Counter[str] = Counter()
        self._date_order = options.date_order
        flagged = (name for name in vars(options.columns).values() if name and name not in _COLUMNS)
        self._kept_keys = {*_LABEL_KEYS, *flagged}
        self._chats: dict[Any, _Collected] = {}
        self._count = 0

    def add(self, form: str, document: Document, chats: Iterable[Chat]) -> None:
        self.forms[form] += 1
        for chat in chats:
            key = len(self._chats) if chat.key is None else (form, chat.key)
            name = _name(chat.name) or (document.path.stem if document.bundle else "")
            messages = self._chats.setdefault(key, _Collected(name, chat.in_order)).messages
            for message in chat.messages:
                messages.append(self._tidied(message))
                self._count += 1
                check_rows(self._count)

    def table(self) -> Table:
        chats = [chat for chat in self._chats.values() if chat.messages]
        extras = sorted({key for chat in chats for message in chat.messages for key in message.record or ()})
        columns: dict[str, list[Any]] = {name: [] for name in (*_COLUMNS, *extras)}
        groups: list[int] = []
        times: list[float | None] = []
        parents: dict[int, int] = {}
        for number, (chat, name) in enumerate(zip(chats, _distinct_names(chats), strict=True)):
            messages = chat.messages
            shown, seconds = _times([message.time for message in messages], self._date_order)
            ids, links = [m.id for m in messages], [m.reply_to for m in messages]
            parents |= (own := parent_rows(ids, links, len(groups)))
            links = [link if row in own else None for row, link in enumerate(links, len(groups))]
            texts = [message.text if message.is_speech else "" for message in messages]
            notices = [None if message.is_speech else message.text for message in messages]
            cells = (
                [name] * len(ids),
                ids,
                links,
                shown,
                _speakers(messages),
                [m.role for m in messages],
                texts,
                notices,
            )
            extra_cells = ([(message.record or {}).get(key) for message in messages] for key in extras)
            for column, new in zip(columns.values(), (*cells, *extra_cells), strict=True):
                column += new
            groups += [number] * len(messages)
            times += log_order(seconds) if chat.in_order else seconds
        kept = {n: cells for n, cells in columns.items() if n in ("speaker", "text", *extras) or any(cells)}
        return Table(
            list(kept),
            list(zip(*kept.values(), strict=True)),
            groups=groups,
            form=" and ".join(self.forms),
            names=ColumnNames("text", "speaker", "conversation_id" if "conversation_id" in kept else NO_COLUMN),
            unspoken={row for row, text in enumerate(kept["text"]) if not text},
            times=times,
            parents=parents,
            verbatim=True,
            exported=True,
        )

    def _tidied(self, message: Message) -> Message:
        text = as_text(message.text)
        message.text = without_marks(text).replace("\r\n", "\n").strip()
        message.speaker = as_text(message.speaker)
        message.id, message.reply_to = as_text(message.id) or None, as_text(message.reply_to) or None
        message.speaker_id, message.role = as_text(message.speaker_id), as_text(message.role) or None
        if not isinstance(message.time, datetime | timedelta):
            message.time = as_text(message.time) or None
        record = message.record or {}
        message.record = {key: record[key] for key in self._kept_keys if key in record} or None
        return message


def _name(name: Any) -> str:
    return " ".join(without_marks(as_text(name)).split())


def _distinct_names(chats: Sequence[_Collected]) -> list[str]:
    """Unnamed chats get numbers, and so do those that share a name."""
    uses = Counter(chat.name for chat in chats)
    return [
        chat.name if uses[chat.name] == 1 else f"{chat.name} ({number})" if chat.name else str(number)
        for number, chat in enumerate(chats, start=1)
    ]


def _speakers(messages: Sequence[Message]) -> list[str]:
    """One name per person: the first that they bear, with their id if another bears it too."""
    spelt = {name: _name(name) for name in {message.speaker for message in messages}}
    names = {m.speaker_id: spelt[m.speaker] for m in reversed(messages) if m.speaker_id and spelt[m.speaker]}
    bearers = Counter(name.casefold() for name in names.values())
    names = {key: name if bearers[name.casefold()] == 1 else f"{name} ({key})" for key, name in names.items()}
    return [names.get(m.speaker_id) or spelt[m.speaker] or m.speaker_id for m in messages]


def _times(times: Sequence[Any], date_order: str | None) -> tuple[list[Any], list[float | None]]:
    """Each time as a cell and as a number. A date that could be either of two days stays as it was written."""
    if any(isinstance(time, timedelta) for time in times):
        seconds = [time.total_seconds() if isinstance(time, timedelta) else None for time in times]
        start = min(second for second in seconds if second is not None)
        cells = [time if second is None else _position(second) for time, second in zip(times, seconds, strict=True)]
        return cells, [None if second is None else second - start for second in seconds]
    if not any(isinstance(time, str) for time in times):
        return list(times), list(map(epoch_seconds, times))
    moments, is_certain = chronological_reading(times, date_order)
    cells = [moment or time for moment, time in zip(moments, times, strict=True)] if is_certain else list(times)
    return cells, list(map(epoch_seconds, moments))


def _position(seconds: float) -> str:
    minutes, seconds = divmod(seconds, 60)
    return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
