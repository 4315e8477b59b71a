"""Zendesk's full JSON export, a ticket a line, and its API's list of a ticket's comments."""

from collections.abc import Iterator
from typing import Any

from ..conversation import own_words
from ..documents import JSON, Document
from .messages import Chat, Export, Message, from_iso, has_keys, opens_with, records_in

_PEOPLE = ("requester", "submitter", "assignee")


def read(document: Document) -> list[Chat] | None:
    tickets = records_in(document, "tickets")
    comments = next((t["comments"] for t in tickets[:100] if has_keys(t, "comments") and t["comments"]), None)
    if not opens_with(comments, "author_id", "created_at"):
        return None
    return [Chat(_messages(ticket), ticket.get("id")) for ticket in tickets]


def _messages(ticket: dict[str, Any]) -> Iterator[Message]:
    people = [*(ticket.get(key) for key in _PEOPLE), *(ticket.get("users") or ())]
    names = {person["id"]: person["name"] for person in people if has_keys(person, "id", "name")}
    requester = ticket.get("requester_id") or (ticket.get("requester") or {}).get("id")
    opening = {"author_id": requester, "body": ticket.get("description"), "created_at": ticket.get("created_at")}
    for comment in ticket.get("comments") or [opening]:
        author = comment.get("author_id")
        yield Message(
            names.get(author),
            own_words(comment.get("body") or comment.get("plain_body") or comment.get("html_body") or ""),
            from_iso(comment.get("created_at")),
            # The customer never saw an internal note, and -1 is Zendesk itself.
            is_speech=comment.get("public") is not False and author != -1,
            id=comment.get("id"),
            speaker_id=author,
            role=requester and ("requester" if author == requester else "other"),
            record=comment,
        )


ZENDESK = Export("Zendesk", JSON, read)
