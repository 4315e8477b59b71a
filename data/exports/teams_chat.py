"""Microsoft Teams' chats and channels, as Microsoft Graph lists their messages."""

from typing import Any

from ..documents import JSON, Document
from ..markup import html_text
from .messages import Chat, Export, Message, from_iso, opens_with, records_in


def read(document: Document) -> list[Chat] | None:
    records = records_in(document, "value", "messages")
    if not opens_with(records, "createdDateTime", "messageType", "body"):
        return None
    chats: dict[Any, list[Message]] = {}
    for record in records:
        key = record.get("chatId") or (record.get("channelIdentity") or {}).get("channelId")
        chats.setdefault(key, []).extend(map(_message, [record, *(record.get("replies") or ())]))
    return [Chat(messages, key, key) for key, messages in chats.items()]


def _message(record: dict[str, Any]) -> Message:
    sender, body = record.get("from") or {}, record.get("body") or {}
    author, content = sender.get("user") or sender.get("application") or {}, body.get("content") or ""
    return Message(
        author.get("displayName"),
        html_text(content) if body.get("contentType") == "html" else content,
        from_iso(record.get("createdDateTime")),
        is_speech=record.get("messageType") == "message" and not record.get("deletedDateTime"),
        id=record.get("id"),
        reply_to=record.get("replyToId"),
        speaker_id=author.get("id"),
        record=record,
    )


TEAMS_CHAT = Export("Teams chat", JSON, read)
