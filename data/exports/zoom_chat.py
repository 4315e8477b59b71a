"""A Zoom meeting's saved chat, and the chat file of a cloud recording."""

import re
from collections.abc import Iterator, Sequence

from ..documents import TEXT, Document
from .messages import Chat, Export, Message
from .text_logs import entries, log_lines, opening_heads

_TIME = r"(?P<time>(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d)"
_IN_CLOUD = re.compile(rf"{_TIME}\t(?P<parties>[^\t]{{1,200}}):\t(?P<text>.*)")
_ON_ONE_LINE = re.compile(rf"{_TIME}\t (?P<opening>\S+) +(?P<parties>.{{1,200}}?) :(?: |$)(?P<text>.*)")
_ABOVE_TEXT = re.compile(rf"{_TIME}\s+(?P<opening>\S+) +(?P<parties>\S.{{0,200}}?) ?[:：](?P<text>\s*| (?<= : ).*)$")
_TO_WORDS = (
    "to",
    "To",
    "an",
    "An",
    "para",
    "Para",
    "à",
    "À",
    "a",
    "A",
    "aan",
    "till",
    "til",
    "do",
    "кому",
    "に",
    "수신자",
    "对",
)
_REACTION = re.compile(r'Reacted to ".*" with \S+|Removed an? \S+ reaction from ".*"', re.DOTALL)
_REPLY = re.compile(r'Replying to "(?P<quoted>.{0,200}?)(?:\.\.\.|…)?":?\n', re.DOTALL)
_SEARCHED_MESSAGES = 200


def read(document: Document) -> list[Chat] | None:
    for style in (_IN_CLOUD, _ON_ONE_LINE, _ABOVE_TEXT):
        heads = opening_heads(document.text, style.match)
        # Every header opens with the same word, which is "From" in Zoom's language.
        if len({head.groupdict().get("opening") for head in heads}) == 1:
            to_word = "" if style is _IN_CLOUD else _to_word([head["parties"] for head in heads])
            if style is not _ABOVE_TEXT or to_word or heads[0]["opening"] == "From":
                return [Chat(_messages(entries(log_lines(document.text), style.match), to_word), in_order=True)]
    return None


def _to_word(parties: Sequence[str]) -> str:
    """The word between sender and recipient: a known one, or else one that all headers share and that is no name."""
    inner = [header.split()[1:-1] for header in parties]
    known = [word for word in _TO_WORDS[:1] if any(word in words for words in inner)]
    shared = [word for word in inner[0] if all(word in words for words in inner)]
    unknown = [word for word in shared if not word[0].isupper() and len(set(parties)) > 1]
    return next(iter(known or [word for word in _TO_WORDS if word in shared] or unknown), "")


def _messages(found: Iterator[tuple[re.Match[str], list[str]]], to_word: str) -> list[Message]:
    messages: list[Message] = []
    for head, below in found:
        text = "\n".join([head["text"], *(line.removeprefix("\t") for line in below)]).strip()
        name = head["parties"].partition(f" {to_word} ")[0] if to_word else head["parties"]
        message = Message(name, text, head["time"], not _REACTION.fullmatch(text[:999]), id=len(messages) + 1)
        if reply := _REPLY.match(text):
            earlier = reversed(messages[-_SEARCHED_MESSAGES:])
            message.text = text[reply.end() :].strip()
            message.reply_to = next((m.id for m in earlier if m.text.startswith(reply["quoted"])), None)
        messages.append(message)
    return messages


ZOOM_CHAT = Export("Zoom chat", TEXT, read)
