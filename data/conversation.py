"""The one input type, `Conversation`, and its validation."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from ..errors import InputError
from .transcript import split_transcript

MAX_TURNS = 100_000
MAX_TURN_CHARACTERS = 1_000_000

Shares = tuple[tuple[str, float], ...]

_NO_LABEL = ("", "-", "--", "–", "—", "?", "??", "n/a", "n.a", "na", "#n/a", "nan", "null", "<na>")

TURN_LIST_KEYS = ("turns", "messages")
TURN_EXAMPLE = '{"speaker": "Ana", "text": "Hello"}'
_GRADED_EXAMPLE = '{"anger": 0.6, "neutral": 0.4}'


@dataclass(frozen=True, slots=True)
class Turn:
    """One message.

    Attributes:
        reply_to: The index of the earlier turn that it answers.
        distractors: Wrong replies that a corpus stores beside this one.
        context_only: Whether reply models neither learn nor are scored on it.
        shares: A graded label, as pairs of a label and its share that add up to 1. `label` is then the largest.
    """

    speaker: str
    text: str
    label: str | None = None
    reply_to: int | None = None
    distractors: tuple[str, ...] = ()
    context_only: bool = False
    shares: Shares = ()

    def __post_init__(self) -> None:
        if len(self.text) > MAX_TURN_CHARACTERS:
            raise InputError(f"the text has {len(self.text):,} characters; the limit is {MAX_TURN_CHARACTERS:,}")

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def label_shares(self) -> dict[str, float]:
        """The share of each label that it has, whether it is graded or not."""
        return dict(self.shares) or ({} if self.label is None else {self.label: 1.0})

    def with_label(self, value: Any) -> "Turn":
        """The same turn with a label, or a graded one, as `as_graded_label` reads them."""
        label, shares = as_graded_label(value)
        return replace(self, label=label, shares=shares)


@dataclass(frozen=True, slots=True)
class Conversation:
    """Turns in the order in which they were said."""

    turns: tuple[Turn, ...]
    id: str | None = None
    persona: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.turns) > MAX_TURNS:
            raise InputError(f"a conversation has {len(self.turns):,} turns; the limit is {MAX_TURNS:,}")
        for index, turn in enumerate(self.turns):
            if turn.reply_to is not None and not 0 <= turn.reply_to < index:
                raise InputError(f"turn {index}: reply_to is {turn.reply_to}, which is not an earlier turn's index")

    def without_blank_turns(self) -> "Conversation":
        """What a model reads. A reply to a blank turn loses its link."""
        kept = [index for index, turn in enumerate(self.turns) if not turn.is_blank]
        if len(kept) == len(self.turns):
            return self
        new_index: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
        turns = (self.turns[index] for index in kept)
        return replace(self, turns=tuple(replace(turn, reply_to=new_index.get(turn.reply_to)) for turn in turns))


def as_text(value: Any) -> str:
    """A cell or field as text. None and NaN are empty, and 7.0 is "7", as a spreadsheet shows it."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, Real) and value != value):
        return ""
    if isinstance(value, Mapping | list | tuple | set | bytes):
        raise InputError(f"expected text but found a {type(value).__name__}")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def encodable(text: str) -> str:
    """Replaces half an emoji, as left by a cut in UTF-16, which tokenizers and UTF-8 both refuse."""
    return text.encode(errors="replace").decode()


def plain_text(text: str) -> str:
    """Normalises accents, line ends and spaces, so that text which looks the same reads the same."""
    composed = unicodedata.normalize("NFC", encodable(text))
    return composed.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def as_label(value: Any) -> str | None:
    """A label in lower case and without outer spaces, or None for a blank one."""
    return unicodedata.normalize("NFKC", as_text(value)).strip().lower() or None


def as_graded_label(value: Any) -> tuple[str | None, Shares]:
    """A label and no shares or, for shares or votes such as `{"anger": 3, "neutral": 2}`, the largest and all."""
    if isinstance(value, str) and value.lstrip().startswith("{"):  # as a flat file holds them
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise InputError(f"a graded label looks like {_GRADED_EXAMPLE}, but this is {value[:60]}") from None
    if not isinstance(value, Mapping):
        names = _typed_labels(as_label(value) or "")
        if len(names) < 2:
            return next(iter(names), None), ()
        value = dict.fromkeys(names, 1)
    weights: Counter[Any] = Counter()
    for name, weight in value.items():
        if weight is not None:  # Parquet and `datasets` give every row every label
            if not (as_label(name) and isinstance(weight, Real) and 0 <= float(weight) < math.inf):
                raise InputError(f"a graded label looks like {_GRADED_EXAMPLE}, but this has {name!r}: {weight!r}")
            weights[as_label(name)] += weight  # pyright: ignore[reportArgumentType]
    shares = tuple((name, weight / weights.total()) for name, weight in weights.most_common() if weight)
    return (shares[0][0] if shares else None), (shares if len(shares) > 1 else ())


def _typed_labels(cell: str) -> list[str]:
    """The labels in a cell as people type them: `neutral.` is one, `joy, surprise` two, and `n/a` or `-` none."""
    names = re.split(r"[,;|]", cell) if re.search(r"[^\W\d_]", cell) else [cell]
    return [name for name in (name.strip().rstrip(".").rstrip() for name in names) if name not in _NO_LABEL]


def as_turn(value: Any) -> Turn:
    # No isinstance check: under trust_remote_code the pipeline and the processor each load their own `Turn` class.
    if hasattr(value, "is_blank"):
        return value
    if not isinstance(value, Mapping):
        raise InputError(f"a turn looks like {TURN_EXAMPLE}, but this is a {type(value).__name__}")
    fields = []
    for name, alias in (("speaker", "role"), ("text", "content")):
        if name not in value and alias not in value:
            raise InputError(f"no '{name}' (or '{alias}') among the keys {list(value)}; write {TURN_EXAMPLE}")
        fields.append(as_text(value[name] if name in value else value[alias]))
    reply_to = value.get("reply_to")
    if reply_to is not None and (isinstance(reply_to, bool) or not isinstance(reply_to, Integral)):
        raise InputError(f"reply_to is {reply_to!r}, which is not an earlier turn's index")
    label, shares = as_graded_label(value.get("label"))
    return Turn(fields[0], fields[1], label, None if reply_to is None else int(reply_to), shares=shares)


def as_conversation(value: Any) -> Conversation:
    """Reads a list of turns, `{"turns": [...]}` with optional `id` and `persona`, or a transcript string."""
    if hasattr(value, "without_blank_turns"):
        return value
    if isinstance(value, str):
        return Conversation(tuple(Turn(line.speaker, line.text) for line in split_transcript(value)))
    fields = value if isinstance(value, Mapping) else {"turns": value}
    listed = next((fields[key] for key in TURN_LIST_KEYS if key in fields), None)
    if not isinstance(listed, Iterable) or isinstance(listed, str | bytes | Mapping):
        found = f"a mapping with the keys {list(value)}" if isinstance(value, Mapping) else f"a {type(value).__name__}"
        raise InputError(f'a conversation looks like [{TURN_EXAMPLE}, ...] or {{"turns": [...]}}, but this is {found}')
    turns = []
    for index, turn in enumerate(listed):
        try:
            turns.append(as_turn(turn))
        except InputError as error:
            raise InputError(f"turn {index}: {error}") from None
    return Conversation(tuple(turns), as_text(fields.get("id")) or None, as_persona(fields.get("persona")))


def sentences_of(text: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split(r"(?<=[.!?。])\s+|[\r\n]+", text))))


def as_persona(value: Any) -> tuple[str, ...]:
    """A list of sentences, or a text to cut into them, without blank ones."""
    if isinstance(value, str):
        value = sentences_of(value)
    listed = isinstance(value, Iterable) and not isinstance(value, bytes | Mapping)
    return tuple(filter(None, (as_text(sentence).strip() for sentence in (value if listed else [value]))))


def as_conversations(value: Any) -> tuple[list[Conversation], bool]:
    """Reads one conversation or several, and tells whether it was one."""
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [as_conversation(value)], True
    items = list(value)
    if items and _is_turn(items[0]):
        return [as_conversation(items)], True
    conversations = []
    for index, item in enumerate(items):
        try:
            conversations.append(as_conversation(item))
        except InputError as error:
            raise InputError(f"conversation {index}: {error}") from None
    return conversations, False


def _is_turn(value: Any) -> bool:
    return hasattr(value, "is_blank") or (isinstance(value, Mapping) and value.keys().isdisjoint(TURN_LIST_KEYS))
