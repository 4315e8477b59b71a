"""Reads the sets that only score a model: MAIA's support chats and EmotionPush's Messenger chats."""

import json
from pathlib import Path
from typing import Any

from compm import Conversation, Turn

UPSET, CALM = "upset", "calm"
MAIA_VALIDATION = "pt_br_client_02"

_UPSET_SENTENCE = {"disappointment", "frustration", "anger"}
_CALM_SENTENCE = {"empathy", "happiness", "neutral"}


def read_maia(folder: Path, split: str, *, english: bool = True) -> list[Conversation]:
    """A customer's turn is upset if any of its sentences is, and calm if all are. Other turns are context."""
    names = (folder / "labels.txt").read_text(encoding="utf-8").split()

    def read_turn(turn: Any) -> Turn:
        customer, felt = turn["floor"] == "inbound", {names[number] for number in turn["Emotion"]}
        label = UPSET if felt & _UPSET_SENTENCE else CALM if felt and felt <= _CALM_SENTENCE else None
        # Customers wrote German or Portuguese, and agents English.
        sentences = turn["text_mt" if customer == english else "text_src"]
        return Turn(turn["floor"], " ".join(sentences), label if customer else None)

    files = [path for path in sorted(folder.glob("*.json")) if (MAIA_VALIDATION in path.name) == (split != "test")]
    chats = (chat for path in files for chat in json.loads(path.read_text(encoding="utf-8")))
    return [Conversation(tuple(map(read_turn, chat["turns"]))).without_blank_turns() for chat in chats]


def read_emotionpush(path: Path) -> list[Conversation]:
    """A turn on which the five votes found no majority is context."""

    def read_turn(turn: Any) -> Turn:
        return Turn(turn["speaker"], turn["utterance"], None if turn["emotion"] == "non-neutral" else turn["emotion"])

    return [Conversation(tuple(map(read_turn, chat))) for chat in json.loads(path.read_text(encoding="utf-8"))]
