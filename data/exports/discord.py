"""DiscordChatExporter's JSON."""

from typing import Any

from ..documents import JSON, Document
from .messages import Chat, Export, Message, first, from_iso, has_keys


def read(document: Document) -> list[Chat] | None:
    if not has_keys(first(document.values), "guild", "channel", "messages"):
        return None
    return [
        Chat(map(_message, part["messages"]), part["channel"].get("name"), part["channel"].get("id"))
        for part in document.values
    ]


def _message(record: dict[str, Any]) -> Message:
    author = record["author"]
    return Message(
        author.get("nickname") or author.get("name"),
        record.get("content"),
        from_iso(record.get("timestamp")),
        is_speech=record.get("type", "Default") in ("Default", "Reply"),
        id=record.get("id"),
        reply_to=(record.get("reference") or {}).get("messageId"),
        speaker_id=author.get("id"),
        record=record,
    )


DISCORD = Export("Discord", JSON, read)
