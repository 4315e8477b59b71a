"""Writes conversations as JSON Lines that `compm train` reads."""

import json
from collections.abc import Iterable
from pathlib import Path

from compm import Conversation


def write_chats(path: Path, conversations: Iterable[Conversation], *fields: str) -> None:
    """Each turn's `fields`, into a file that must be new."""
    with path.open("x", encoding="utf-8") as output:
        for conversation in conversations:
            turns = [{field: getattr(turn, field) for field in fields} for turn in conversation.turns]
            print(json.dumps({"turns": turns}), file=output)
