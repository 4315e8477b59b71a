"""The JSON of Whisper, WhisperX and transformers' speech pipeline. A segment is a turn."""

from datetime import timedelta
from typing import Any

from ..documents import JSON, Document
from .messages import Chat, Export, Message, first, has_keys, opens_with


def read(document: Document) -> list[Chat] | None:
    recording = first(document.values)
    if has_keys(recording, "text", "chunks") and opens_with(recording["chunks"], "timestamp", "text"):
        chunks = (({**c, "start": c["timestamp"][0]} for c in part["chunks"]) for part in document.values)
        return [Chat(map(_message, segments), in_order=True) for segments in chunks]
    if not has_keys(recording, "segments") or not opens_with(recording["segments"], "start", "end", "text"):
        return None
    return [Chat(map(_message, part["segments"]), in_order=True) for part in document.values]


def _message(segment: dict[str, Any]) -> Message:
    start = segment.get("start")
    position = timedelta(seconds=start) if isinstance(start, int | float) else start
    return Message(segment.get("speaker"), segment.get("text"), position, record=segment)


WHISPER = Export("Whisper", JSON, read, is_recording=True)
