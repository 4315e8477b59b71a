"""The states of recent conversations, each under a digest of its turns so far."""

import threading
from dataclasses import dataclass, field
from typing import Any

from cachetools import LRUCache

from ..pipelines.pipeline_emotion import EmotionStream, Prediction
from .live_chat import LiveChat

# A conversation that has grown by more turns since its last request is read again.
MOST_NEW_TURNS = 16
# What Python's own objects take, which matters when the model's state is small.
_ENTRY_BYTES, _VERDICT_BYTES, _SCORE_BYTES = 4096, 250, 70

Verdict = dict[str, Any]


def verdict_of(prediction: Prediction) -> Verdict:
    """A prediction without its speaker and text."""
    return {name: prediction[name] for name in ("label", "score", "scores")}


@dataclass
class Progress:
    """A stream that has been given `turns` turns, and its verdicts on those from `first_scored` on."""

    stream: EmotionStream
    turns: int
    first_scored: int
    verdicts: list[Verdict] = field(default_factory=list)

    def nbytes(self, labels: int) -> int:
        return _ENTRY_BYTES + self.stream.nbytes + len(self.verdicts) * (_VERDICT_BYTES + labels * _SCORE_BYTES)


class StreamCache:
    """Drops the least recently used conversations to stay within `budget` bytes.

    A stream cannot be copied, so a batch takes those that it needs into a dict of its own, and puts that back.
    """

    def __init__(self, budget: int, labels: int) -> None:
        self._entries = LRUCache[bytes, Progress](budget, getsizeof=lambda progress: progress.nbytes(labels))
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> float:
        return self._entries.currsize

    def take(self, chat: LiveChat, taken: dict[bytes, Progress]) -> bytes | None:
        """The key in `taken` of the longest start of the chat that is known, with every verdict that it wants."""
        for count in range(len(chat), 0, -1)[: MOST_NEW_TURNS + 1]:
            key = chat.digest(count)
            with self._lock:
                if key not in taken and key in self._entries:
                    taken[key] = self._entries.pop(key)
            if key in taken and taken[key].first_scored <= chat.first_wanted:
                return key
        return None

    def put_back(self, taken: dict[bytes, Progress]) -> None:
        with self._lock:
            for key, progress in taken.items():
                if self._entries.getsizeof(progress) <= self._entries.maxsize:
                    self._entries[key] = progress
