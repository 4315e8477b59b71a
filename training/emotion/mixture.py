"""The conversations of each epoch, drawn from a run's sources by their weights."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

from ...data.conversation import Conversation
from ..splits import Part

# Lone messages are strung together, or a step would hold a tenth of the turns and teach only a chat's first place.
MESSAGES_PER_STRING = 10
FEWEST_TO_STRING = 200

_SENTENCE_MARKS = re.compile(r"[.,!]+(?=\s|$)")
_APOSTROPHE = re.compile(r"(?<=\w)['’](?=\w)")


class Mixture:
    """Every epoch has as many conversations, and is the same in every process and after a resume."""

    def __init__(self, parts: Sequence[Part], typed_share: float, seed: int) -> None:
        self.parts, self.typed_share, self.seed = [part for part in parts if part.conversations], typed_share, seed

    @property
    def varies(self) -> bool:
        """Whether one epoch differs from another."""
        return any(part.source.weight % 1 or self._typed_share(part) for part in self.parts)

    def epoch(self, number: int) -> list[Conversation]:
        conversations = []
        for index, part in enumerate(self.parts):
            draw = random.Random(f"{self.seed} {index} {number}")
            drawn = _drawn(part, number, random.Random(f"{self.seed} {index}"))
            if len(part.conversations) >= FEWEST_TO_STRING and all(len(c.turns) == 1 for c in part.conversations):
                drawn = _strung(drawn, draw)
            conversations += [
                as_typed(chat, draw) if draw.random() < self._typed_share(part) else chat for chat in drawn
            ]
        return conversations

    def _typed_share(self, part: Part) -> float:
        return self.typed_share if part.source.typed_share is None else part.source.typed_share


def as_typed(conversation: Conversation, draw: random.Random) -> Conversation:
    """In lower case and without full stops, commas or exclamation marks; one time in three without apostrophes too."""
    hasty = draw.random() < 1 / 3

    def typed(text: str) -> str:
        bare = _SENTENCE_MARKS.sub("", _APOSTROPHE.sub("", text) if hasty else text).lower()
        return bare if bare.strip() else text

    return replace(conversation, turns=tuple(replace(turn, text=typed(turn.text)) for turn in conversation.turns))


def _drawn(part: Part, epoch: int, shuffler: random.Random) -> list[Conversation]:
    """Whole passes over the part, and for the rest of its weight the next stretch of an endless shuffled order."""
    conversations = part.conversations
    passes, rest = divmod(max(1, round(part.source.weight * len(conversations))), len(conversations))

    def endless() -> Iterator[Conversation]:
        for _ in count():
            yield from shuffler.sample(conversations, len(conversations))

    return [*conversations * passes, *islice(endless(), epoch * rest, (epoch + 1) * rest)]


def _strung(messages: list[Conversation], draw: random.Random) -> list[Conversation]:
    """Made-up conversations of three speakers."""
    turns = [replace(chat.turns[0], speaker=draw.choice("ABC")) for chat in draw.sample(messages, len(messages))]
    starts = range(0, len(turns), MESSAGES_PER_STRING)
    return [Conversation(tuple(turns[start : start + MESSAGES_PER_STRING])) for start in starts]
