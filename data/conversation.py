"""The one input type, `Conversation`, and its validation."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any

from ..errors import InputError
from .llm_messages import is_unspoken_role, with_parts_joined
from .mail import without_mail_trimmings
from .markup import without_markup
from .transcript import split_transcript

MAX_TURNS = 100_000
MAX_TURN_CHARACTERS = 1_000_000
# Of a longer message, tokenizers get this many characters from each end: several windows of any bundled model.
READ_CHARACTERS_PER_END = 10_000

Shares = tuple[tuple[str, float], ...]

_NO_LABEL = ("", "-", "--", "–", "—", "?", "??", "n/a", "n.a", "na", "#n/a", "nan", "null", "<na>")

TURN_LIST_KEYS = ("turns", "messages", "conversations")
TURN_EXAMPLE = '{"speaker": "Ana", "text": "Hello"}'
_GRADED_EXAMPLE = '{"anger": 0.6, "neutral": 0.4}'


@dataclass(frozen=True, slots=True)
class Turn:
    """One message.

    Attributes:
        text: What a model reads. It is empty for what is not speech, such as a system prompt.
        reply_to: The index of the earlier turn that it answers.
        distractors: Wrong replies that a corpus stores beside this one.
        context_only: Whether reply models neither learn nor are scored on it.
        shares: A graded label, as pairs of a label and its share that add up to 1. `label` is then the largest.
        original: The message as it came, if that is not `text`.
    """

    speaker: str
    text: str
    label: str | None = None
    reply_to: int | None = None
    distractors: tuple[str, ...] = ()
    context_only: bool = False
    shares: Shares = ()
    original: str | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        _check_length(self.text)

    @property
    def written(self) -> str:
        """The message as it came, with any markup, and whether or not it is speech."""
        return self.text if self.original is None else self.original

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
        """What a model reads."""
        return self.with_only([index for index, turn in enumerate(self.turns) if not turn.is_blank])

    def with_only(self, kept: Sequence[int]) -> "Conversation":
        """The turns at these indices. A reply to another loses its link."""
        if len(kept) == len(self.turns):
            return self
        new_index: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
        turns = (self.turns[index] for index in kept)
        relinked = (t if t.reply_to is None else replace(t, reply_to=new_index.get(t.reply_to)) for t in turns)
        return replace(self, turns=tuple(relinked))


def _check_length(text: str) -> None:
    if len(text) > MAX_TURN_CHARACTERS:
        raise InputError(f"the text has {len(text):,} characters; the limit is {MAX_TURN_CHARACTERS:,}")


def own_words(written: str) -> str:
    """A message without HTML, entities, quoted e-mail or a signature."""
    _check_length(written)
    return without_mail_trimmings(without_markup(written))


def turn_of(speaker: str, written: str, text: str, label: Any = None, reply_to: int | None = None) -> Turn:
    """The turn of a message of which a model reads `text`, with a label as `as_graded_label` reads it."""
    name, shares = (None, ()) if label is None else as_graded_label(label)
    return Turn(speaker, text, name, reply_to, shares=shares, original=None if text == written else written)


def is_missing(value: Any) -> bool:
    """Whether it is None, NaN, or the NA or NaT of pandas and numpy."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return (isinstance(value, Real) or type(value).__name__ == "datetime64") and bool(value != value)


def as_text(value: Any) -> str:
    """A cell or field as text. A missing value is empty, and 7.0 is "7", as a spreadsheet shows it."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, Mapping | list | tuple | set | bytes):
        raise InputError(f"expected text but found a {type(value).__name__}")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def encodable(text: str) -> str:
    """Replaces half an emoji, as left by a cut in UTF-16, which tokenizers and UTF-8 both refuse."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """One line in which no escape code can reach a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def plain_text(text: str) -> str:
    """Text for a tokenizer: a huge message's two ends, with accents, line ends and spaces spelt in one way."""
    if len(text) > 2 * READ_CHARACTERS_PER_END:
        text = f"{text[:READ_CHARACTERS_PER_END]} {text[-READ_CHARACTERS_PER_END:]}"
    composed = unicodedata.normalize("NFC", encodable(text))
    return composed.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")


def as_label(value: Any) -> str | None:
    """A label in lower case and without outer spaces, or None for a blank one."""
    return printable(unicodedata.normalize("NFKC", as_text(value))).strip().lower() or None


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
    speaker_key, text_key = turn_keys(value)
    if speaker_key is None or text_key is None:
        name, alias = ("speaker", "role") if speaker_key is None else ("text", "content")
        raise InputError(f"no '{name}' (or '{alias}') among the keys {list(value)}; write {TURN_EXAMPLE}")
    written = as_text(with_parts_joined(value.get(text_key)) if text_key == "content" else value[text_key])
    speaker = as_text(value[speaker_key])
    role = speaker if speaker_key == "from" else as_text(value.get("role"))
    if speaker_key == "role" and text_key == "content":
        speaker = as_text(value.get("name")) or speaker
    text = "" if is_unspoken_role(role, in_llm_message=text_key != "text") else own_words(written)
    return turn_of(speaker, written, text, value.get("label"), _as_index(value.get("reply_to")))


def turn_keys(record: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """The keys of a turn's speaker and of its text, or None for one that it lacks."""
    if "from" in record and "value" in record:
        return "from", "value"
    speaker = next((key for key in ("speaker", "role") if key in record), None)
    calls_tool = "tool_calls" in record or "function_call" in record  # and so may have no content
    return speaker, "text" if "text" in record else "content" if "content" in record or calls_tool else None


def _as_index(reply_to: Any) -> int | None:
    if is_missing(reply_to):
        return None
    # pandas makes floats of a column of indices with gaps.
    whole = isinstance(reply_to, Integral) or (isinstance(reply_to, float) and reply_to.is_integer())
    if isinstance(reply_to, bool) or not whole:
        raise InputError(f"reply_to is {reply_to!r}, which is not an earlier turn's index")
    return int(reply_to)


def as_conversation(value: Any) -> Conversation:
    """Reads a list of turns, `{"turns": [...]}` with optional `id` and `persona`, or a transcript string."""
    if hasattr(value, "without_blank_turns"):
        return value
    if isinstance(value, str):
        return Conversation(tuple(turn_of(t.speaker, t.text, own_words(t.text)) for t in split_transcript(value)))
    fields = value if isinstance(value, Mapping) else {"turns": value}
    listed = next((fields[key] for key in TURN_LIST_KEYS if key in fields), None)
    if not isinstance(listed, Iterable) or isinstance(listed, str | bytes | Mapping):
        found = f"a mapping with the keys {list(value)}" if isinstance(value, Mapping) else f"a {type(value).__name__}"
        raise InputError(f'a conversation looks like [{TURN_EXAMPLE}, ...] or {{"turns": [...]}}, but this is {found}')
    turns = []
    ids: set[str] = set()
    for index, turn in enumerate(listed):
        try:
            turns.append(as_turn(turn))
            if isinstance(turn, Mapping) and (name := as_text(turn.get("conversation_id")).strip()):
                ids.add(name)
            if len(ids) > 1:
                raise InputError("its conversation_id is not that of the turns before it; pass a list per conversation")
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
    if items and is_turn(items[0]):
        return [as_conversation(items)], True
    conversations = []
    for index, item in enumerate(items):
        try:
            conversations.append(as_conversation(item))
        except InputError as error:
            raise InputError(f"conversation {index}: {error}") from None
    return conversations, False


def is_turn(value: Any) -> bool:
    return hasattr(value, "is_blank") or (isinstance(value, Mapping) and value.keys().isdisjoint(TURN_LIST_KEYS))
