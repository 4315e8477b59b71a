"""Meeting transcripts with a name and a time above each speech: Zoom's `[Ana] 10:02:11` and Teams' `Ana   0:03`."""

import re

from ..documents import TEXT, Document
from .messages import Chat, Export, Message
from .text_logs import entries, log_lines, opening_heads

_ZOOM = re.compile(r"\[(?P<name>.{1,80})\] (?P<time>\d\d:\d\d:\d\d)\s*$")
_TEAMS = re.compile(r"(?P<name>[^\s:][^:\t]{0,79}?)[ \xa0]{2,8}(?P<time>(?:\d:)?\d\d?:\d\d)\s*$")


def read(document: Document) -> list[Chat] | None:
    head = next((style.match for style in (_ZOOM, _TEAMS) if opening_heads(document.text, style.match)), None)
    if head is None:
        return None
    blocks = entries(log_lines(document.text), head)
    messages = (Message(found["name"], " ".join(filter(None, below)), found["time"]) for found, below in blocks)
    return [Chat(messages, in_order=True)]


SPEAKER_BLOCKS = Export("a meeting's transcript", TEXT, read)
