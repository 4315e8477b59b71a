"""Finds which column of a table holds the text, the speaker, the conversation id and the label, by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...errors import InputError

NO_COLUMN = "none"

PREDICTED, CONFIDENCE, PROBABILITY_PREFIX = "predicted_emotion", "confidence", "p_"

REPLY_TO_NAMES = ("replyto", "replytoid", "inreplyto", "inreplytoid", "replytomessageid")

_ID_SUFFIXES = ("id", "no", "nr", "num", "number", "ref", "key", "uuid", "guid")


def _ids(stems: str) -> str:
    return " ".join(stem + suffix for stem in stems.split() for suffix in _ID_SUFFIXES)


# These may also be a category, a medium or a recording's track.
_LOOSE_CONVERSATION_TIERS = (
    "scene issue " + _ids("issue meeting interaction"),
    "channel room channelname roomname chatname " + _ids("channel room"),
)

# Per role, tiers of names without case, spaces or punctuation. An earlier tier wins; two names of one tier clash.
_TIERS = {
    "text": (
        "text utterance message content messagetext messagebody messagecontent utterancetext",
        "body transcript sentence msg utterances messages said plainbody commentbody commenttext fulltext",
        "comment tweet",
    ),
    "speaker": (
        "speaker speakername",
        "author authorname sender sendername",
        "speakerid authorid senderid speakers",
        "role from user username name participant",
        "authorrole senderrole authortype sendertype",
        "person character",
    ),
    "conversation": (
        _ids("conversation conv dialogue dialog chat ticket"),
        "conversation conv dialogue dialog chat ticket " + _ids("thread session case scene call"),
        "thread session case",
        *_LOOSE_CONVERSATION_TIERS,
    ),
    "label": ("emotion label emotionlabel", "emotions labels", "sentiment"),
}
_USUAL_NAMES = {role: [set(tier.split()) for tier in tiers] for role, tiers in _TIERS.items()}


@dataclass(frozen=True)
class ColumnNames:
    """Names given by the user. None looks for a usual name, and "none" says that there is no such column."""

    text: str | None = None
    speaker: str | None = None
    conversation: str | None = None
    label: str | None = None
    time: str | None = None

    def over(self, defaults: "ColumnNames") -> "ColumnNames":
        """These names, and `defaults` for the roles that have none."""
        return replace(defaults, **{role: name for role, name in vars(self).items() if name is not None})


@dataclass(frozen=True)
class Columns:
    """Positions in the header."""

    text: int
    speaker: int | None
    conversation: int | None
    label: int | None

    def described(self, header: Sequence[str]) -> str:
        return ", ".join(f"{role} '{header[column]}'" for role, column in vars(self).items() if column is not None)


def plain_name(name: object) -> str:
    """`Ticket ID`, `ticket_id` and `ticketId` are one name; `Ticket #` is `ticketno`."""
    return re.sub(r"[\W_]+", "", str(name).replace("#", "no")).casefold()


def name_words(name: str) -> list[str]:
    """The words of `Created Date`, `created_date` or `createdDate`, in lower case."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("#", " no ")).casefold())


def position_of(header: Sequence[str], *names: str) -> int | None:
    """The column with the first of these plain names that the header has."""
    plain = list(map(plain_name, header))
    return next((plain.index(name) for name in names if name in plain), None)


def prediction_columns(header: Sequence[str]) -> list[int]:
    """The columns that `compm predict` added, if the table is its output."""
    names = [name.lower() for name in header]
    if PREDICTED not in names:
        return []
    first = names.index(PREDICTED)
    later = enumerate(names[first:], first)
    return [column for column, name in later if name in (PREDICTED, CONFIDENCE) or name.startswith(PROBABILITY_PREFIX)]


def has_usual_name(role: str, name: str) -> bool:
    return any(plain_name(name) in tier for tier in _USUAL_NAMES[role])


def is_loose_conversation_name(name: str) -> bool:
    return any(plain_name(name) in tier.split() for tier in _LOOSE_CONVERSATION_TIERS)


def candidates(role: str, header: Sequence[object], names: ColumnNames) -> list[int]:
    """The positions of the columns that fit `role` best."""
    plain = [plain_name(name) for name in header]
    given = getattr(names, role)
    if given is not None:
        exact = [index for index, name in enumerate(header) if name == given]
        return exact or [index for index, name in enumerate(plain) if name and name == plain_name(given)]
    claimed = {plain_name(name) for name in vars(names).values() if name}
    for tier in _USUAL_NAMES.get(role, ()):
        if found := [index for index, name in enumerate(plain) if name in tier and name not in claimed]:
            return found
    return []


def roles_in(header: Sequence[object], names: ColumnNames) -> set[str]:
    return {role for role in _USUAL_NAMES if candidates(role, header, names)}


def find_column(role: str, header: Sequence[str], names: ColumnNames) -> int | None:
    found = candidates(role, header, names)
    given = getattr(names, role)
    if len(found) > 1:
        rivals = " and ".join(f"'{header[index]}'" for index in found)
        raise column_error(f"{rivals} could each be the {role} column", role, header)
    if not found and given is not None and given.lower() != NO_COLUMN:
        raise column_error(f"there is no column '{given}'", role, header)
    return found[0] if found else None


def looks_like_id(name: str) -> bool:
    return any(word in _ID_SUFFIXES for word in name_words(name)[-1:])


def listed(names: Sequence[str], most: int = 40) -> str:
    """The first names, each cut short, for a message."""
    shown = [name if len(name) <= 40 else f"{name[:37]}..." for name in names[:most]]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def column_error(cause: str, role: str, header: Sequence[str], or_else: str = "") -> InputError:
    """Names the cause, the columns found and the flag that settles it."""
    other_way = f", or pass --{role}_column {NO_COLUMN} {or_else}" if or_else else ""
    return InputError(
        f"{cause} (columns found: {listed(header)}); name the {role} column with --{role}_column{other_way}"
    )
