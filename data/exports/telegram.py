"""Telegram Desktop's JSON, of one chat or of a whole account."""

from typing import Any

from ..documents import JSON, Document
from .messages import Chat, Export, Message, first, from_epoch, from_iso, has_keys, opens_with


def read(document: Document) -> list[Chat] | None:
    export = first(document.values)
    lists = [
        export[key]["list"]
        for key in ("chats", "left_chats")
        if has_keys(export, key) and has_keys(export[key], "list")
    ]
    chats = [chat for listed in lists for chat in listed] if lists else document.values
    opening = next((chat["messages"] for chat in chats if has_keys(chat, "messages") and chat["messages"]), None)
    if not any(opens_with(opening, "id", "type", "date", key) for key in ("from_id", "actor", "text_entities")):
        return None
    return [Chat(map(_message, chat["messages"]), chat.get("name") or chat.get("id")) for chat in chats]


def _message(record: dict[str, Any]) -> Message:
    text = record.get("text")
    if isinstance(text, list):
        text = "".join(piece if isinstance(piece, str) else piece["text"] for piece in text)
    return Message(
        record.get("from") or record.get("actor"),
        text or record.get("action"),
        from_epoch(record.get("date_unixtime")) or from_iso(record.get("date")),
        is_speech=record.get("type") == "message" and bool(text),
        id=record.get("id"),
        reply_to=None if "reply_to_peer_id" in record else record.get("reply_to_message_id"),
        speaker_id=record.get("from_id") or record.get("actor_id"),
        record=record,
    )


TELEGRAM = Export("Telegram", JSON, read)
