"""How each context mode lays turns out as tokens, one turn at a time, for offline and live use alike."""

from collections.abc import Sequence
from string import ascii_uppercase

from .token_rows import RowBuilder


class TargetOnlyContext:
    """CLS and the turn alone."""

    def __init__(self, builder: RowBuilder) -> None:
        self.builder = builder

    def rows(self, speakers: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        return self.builder.rows_alone(texts)


class PerTurnContext:
    """The paper's layout: CLS and the end of `<s1> first turn <s2> second turn <s1> target turn`."""

    def __init__(self, builder: RowBuilder) -> None:
        self.builder = builder
        self.history: list[int] = []

    def rows(self, speakers: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        """Takes further turns and gives one row for each."""
        # Tokenizers split at spaces, so the turns' pieces join into the pieces of the whole prefix.
        marked = [f" <s{speaker + 1}> {text}".rstrip() for speaker, text in _stripped(speakers, texts)]
        if marked and not self.history:
            marked[0] = marked[0].lstrip()
        rows = []
        for pieces in self.builder.pieces(marked):
            self.history = (self.history + pieces)[-self.builder.room :]
            rows.append(self.builder.row(self.history))
        return rows


class OnePassContext:
    """The current window: CLS, then ` A: text` and SEP for each turn. Its edges depend only on the past."""

    def __init__(self, builder: RowBuilder) -> None:
        self.builder = builder
        self.window: list[list[int]] = []
        self.used = 0

    def segments(self, speakers: Sequence[int], texts: Sequence[str]) -> list[list[int]]:
        """Each turn's tokens. A turn that overflows a whole window keeps its start and its end."""
        marked = [f" {speaker_letters(speaker)}: {text}".rstrip() for speaker, text in _stripped(speakers, texts)]
        room = self.builder.room - 1
        return [
            [*(p if len(p) <= room else p[: room - room // 2] + p[-(room // 2) :]), self.builder.sep_id]
            for p in self.builder.pieces(marked)
        ]

    def add(self, segment: list[int]) -> bool:
        """Appends a turn. Returns True if it opened a new window, which starts with the latest whole turns."""
        overflows = self.used + len(segment) > self.builder.room
        if overflows:
            room = min(self.builder.room // 2, self.builder.room - len(segment))
            while self.used > room:
                self.used -= len(self.window.pop(0))
        self.window.append(segment)
        self.used += len(segment)
        return overflows


def speaker_letters(index: int) -> str:
    """A to Z, then AA, AB and so on."""
    rest, last = divmod(index, len(ascii_uppercase))
    return (speaker_letters(rest - 1) if rest else "") + ascii_uppercase[last]


def _stripped(speakers: Sequence[int], texts: Sequence[str]) -> list[tuple[int, str]]:
    return [(speaker, text.strip()) for speaker, text in zip(speakers, texts, strict=True)]
