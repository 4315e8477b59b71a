"""Orders the turns of conversations given in Python, as the same turns in a file would be."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...errors import errors_naming
from ..conversation import TURN_LIST_KEYS, Conversation, as_conversations
from .chat_table import table_from_dataset
from .reply_columns import with_reply_columns


class Ordered(NamedTuple):
    """A conversation in time order. `places[t]` is where its turn t stood."""

    conversation: Conversation
    places: Sequence[int]


def ordered_conversations(value: Any, *, linked: bool) -> tuple[list[Ordered], bool]:
    """What `as_conversations` gives, with any turns that have times put in their order."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        value = list(value)
    conversations, single = as_conversations(value)
    ordered = []
    for number, (item, conversation) in enumerate(zip([value] if single else value, conversations, strict=True)):
        listed = next(item[key] for key in TURN_LIST_KEYS if key in item) if isinstance(item, Mapping) else item
        with errors_naming(f"conversation {number}"):
            table = table_from_dataset(listed) if len(conversation.turns) > 1 else None
            if table is None or len(table.conversations) != 1:
                ordered.append(Ordered(conversation, range(len(conversation.turns))))
            else:
                turns = (with_reply_columns(table) if linked else table).conversations[0].turns
                ordered.append(Ordered(replace(conversation, turns=turns), table.rows_of[0]))
    return ordered, single
