"""Intercom's conversations, as its API gives them."""

from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ..documents import JSON, Document
from ..mail import without_mail_trimmings
from ..markup import html_text
from .messages import Chat, Export, Message, first, from_epoch, has_keys, records_in

_OPENINGS = ("source", "conversation_message")


def read(document: Document) -> list[Chat] | None:
    conversations = records_in(document, "conversations")
    sample = first(conversations)
    if not any(has_keys(sample, key) and has_keys(sample[key], "author", "body") for key in _OPENINGS):
        return None
    if "conversation_parts" not in sample:
        raise InputError("this list from Intercom has only each conversation's first message; fetch them one by one")
    return [Chat(_messages(conversation), conversation.get("id")) for conversation in conversations]


def _messages(conversation: dict[str, Any]) -> Iterator[Message]:
    opening = [conversation[key] for key in _OPENINGS if conversation.get(key)][:1]
    parts = conversation["conversation_parts"]
    for part in [*opening, *(parts if isinstance(parts, list) else parts["conversation_parts"])]:
        author, kind = part.get("author") or {}, part.get("part_type") or ""
        text = without_mail_trimmings(html_text(part.get("body") or ""))
        yield Message(
            author.get("name"),
            text or kind,
            from_epoch(part.get("created_at") or conversation.get("created_at")),
            # A reply that also closes or assigns the conversation has that type. The customer never saw a note.
            is_speech=bool(text) and not kind.startswith("note") and not part.get("redacted"),
            id=part.get("id"),
            speaker_id=author.get("id"),
            role=author.get("type"),
            record=part,
        )


INTERCOM = Export("Intercom", JSON, read)
