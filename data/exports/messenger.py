"""Meta's JSON for Messenger and Instagram, and Messenger's own download of end-to-end encrypted chats."""

import re
from typing import Any

from ..documents import JSON, Document
from .messages import Chat, Export, Message, first, from_epoch, has_keys, opens_with

_NOTICE_KEYS = ("call_duration", "users")
_NOTICE_TYPES = ("Call", "Subscribe", "Unsubscribe", "placeholder")
_MEDIA_KEYS = ("photos", "videos", "audio_files", "gifs", "files", "sticker", "share")
# Newer exports give these no mark, so they are known only in English.
_NOTICE = re.compile(r"Liked a message|(?:.{1,60} r|R)eacted \S{1,12} to your message ?|.{1,60} sent an attachment\.")
_OWN_DEED = re.compile(
    r" (?:left the group|named the group .+|changed the (?:group photo|theme to .+)"
    r"|set the (?:emoji|quick reaction) to .+"
    r"|set (?:your|his own|her own|their own|the) nickname .+|(?:added|removed) .+ (?:to|from) the group"
    r"|(?:started|joined) (?:a|an|the) (?:call|video chat|audio call|video call)|unsent a message|pinned a message)\.?"
)


def read(document: Document) -> list[Chat] | None:
    thread = first(document.values)
    messages = thread["messages"] if has_keys(thread, "participants", "messages") else None
    if opens_with(messages, "senderName", "timestamp"):
        return [Chat(map(_encrypted, part["messages"]), part.get("threadName")) for part in document.values]
    if not opens_with(messages, "sender_name", "timestamp_ms"):
        return None
    return [
        Chat(map(_message, part["messages"]), _repaired(part.get("title")), part.get("thread_path"))
        for part in document.values
    ]


def _message(record: dict[str, Any]) -> Message:
    name, text = _repaired(record.get("sender_name")), _repaired(record.get("content"))
    # The app's own sentences open with the sender's first name: "Ana sent a photo."
    opening, _, rest = text.partition(" ")
    about_sender = opening == "You" or opening == name.partition(" ")[0]
    deed = text.removeprefix(name) if name and text.startswith(name) else f" {rest}"
    has_media = any(key in record for key in _MEDIA_KEYS)
    worded = _NOTICE.fullmatch(text) or (
        about_sender and (_OWN_DEED.fullmatch(deed[:300]) or (has_media and re.fullmatch(r" sent [\w ]{1,20}\.", deed)))
    )
    marked = (
        record.get("is_unsent") or record.get("type") in _NOTICE_TYPES or any(key in record for key in _NOTICE_KEYS)
    )
    return Message(name, text, from_epoch(record.get("timestamp_ms")), not (worded or marked), record=record)


def _encrypted(record: dict[str, Any]) -> Message:
    is_speech = not record.get("isUnsent") and record.get("type") not in _NOTICE_TYPES
    time = from_epoch(record.get("timestamp"))
    return Message(record.get("senderName"), record.get("text"), time, is_speech, record=record)


def _repaired(text: str | None) -> str:
    """Meta writes each byte of UTF-8 as a character of its own. Text that someone has already repaired stays."""
    try:
        return (text or "").encode("latin-1").decode()
    except UnicodeError:
        return text or ""


MESSENGER = Export("Messenger or Instagram", JSON, read)
