"""ChatGPT's `conversations.json`. Each conversation is a tree, of which one branch was last on the screen."""

from collections.abc import Iterator
from typing import Any

from ..documents import JSON, Document
from .messages import Chat, Export, Message, first, from_epoch, has_keys, records_in


def read(document: Document) -> list[Chat] | None:
    conversations = records_in(document, "conversations")
    if not has_keys(first(conversations), "mapping") or not isinstance(conversations[0]["mapping"], dict):
        return None
    return [Chat(map(_message, _branch(chat)), chat.get("title"), in_order=True) for chat in conversations]


def _branch(conversation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    nodes = conversation["mapping"]
    node = conversation.get("current_node")
    if node not in nodes:
        parents = {nodes[name].get("parent") for name in nodes}
        leaves = {name: nodes[name].get("message") or {} for name in reversed(nodes) if name not in parents}
        node = max(leaves, key=lambda name: leaves[name].get("create_time") or 0, default=None)
    path: dict[Any, Any] = {}
    while node in nodes and node not in path:
        path[node] = nodes[node].get("message")
        node = nodes[node].get("parent")
    return filter(None, reversed(path.values()))


def _message(record: dict[str, Any]) -> Message:
    content, role = record.get("content") or {}, record["author"]["role"]
    # Beside text, a part may be an image, or the transcript of a spoken message.
    parts = (part.get("text") if isinstance(part, dict) else part for part in content.get("parts") or ())
    is_speech = (
        role in ("user", "assistant")
        and content.get("content_type") in ("text", "multimodal_text")
        and record.get("recipient") in ("all", None)
        and not (record.get("metadata") or {}).get("is_visually_hidden_from_conversation")
    )
    text = "\n".join(filter(None, parts)) or content.get("text")
    return Message(role, text, from_epoch(record.get("create_time")), is_speech, id=record.get("id"), record=record)


CHATGPT = Export("ChatGPT", JSON, read)
