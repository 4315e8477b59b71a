"""A request's one conversation, of which only the turns that are needed get read."""

import hashlib
import marshal
from collections.abc import Sequence
from typing import Any

from ..data.conversation import Turn, as_conversation, as_turn, is_turn
from ..data.tables.chat_table import table_from_dataset
from ..data.tables.nested_turns import ordered_conversations
from ..data.tables.reply_columns import with_reply_columns
from ..errors import errors_naming
from ..hub.handler import Request
from ..pipelines.pipeline_base import is_lone_message

# A turn with no other keys, such as a time, means the same whatever its neighbours are.
_PLAIN_KEYS = {"speaker", "text", "role", "content"}
# Later versions write equal values in different ways, depending on what else refers to them.
_MARSHAL_VERSION = 2


class LiveChat:
    """Turns in the order in which they were said.

    Attributes:
        wanted: The indices of the turns to answer for, in the answer's order.
        first_wanted: The lowest of them.
    """

    def __init__(self, records: Sequence[Any], wanted: Sequence[int]) -> None:
        self._records, self.wanted, self.first_wanted = records, wanted, min(wanted)
        if isinstance(records[0], Turn):
            records = [(turn.speaker, turn.written, turn.is_blank) for turn in records]
        self._pieces = [marshal.dumps(record, _MARSHAL_VERSION) for record in records]

    def __len__(self) -> int:
        return len(self._records)

    def digest(self, count: int) -> bytes:
        """Stands for the first `count` turns."""
        return hashlib.sha256(b"".join(self._pieces[:count])).digest()

    def bytes_from(self, start: int) -> int:
        return sum(map(len, self._pieces[start:]))

    def turns_from(self, start: int) -> dict[int, Turn]:
        turns = {}
        for index in range(start, len(self)):
            with errors_naming(f"turn {index}"):
                turns[index] = as_turn(self._records[index])
        return turns


def is_plain_chat(inputs: Any) -> bool:
    """Whether it is a list of turns that have only a speaker and a text."""
    return isinstance(inputs, list) and set(map(type, inputs)) == {dict} and set().union(*inputs) <= _PLAIN_KEYS


def read_live_chat(request: Request, *, linked: bool) -> LiveChat | None:
    """The conversation as the pipeline would read it, or None if the request has several or an empty one."""
    records, places = _records_and_places(request.inputs, linked)
    if not records:
        return None
    if isinstance(request.inputs, str):
        spoken = [index for index, record in enumerate(records) if not as_turn(record).is_blank]
        return LiveChat(records, spoken[-1:] or [0])
    indices = range(len(records))
    if places is not None:
        indices = sorted(indices, key=places.__getitem__)
    return LiveChat(records, indices[-request.parameters.get("last", len(records)) :])


def _records_and_places(inputs: Any, linked: bool) -> tuple[Sequence[Any], Sequence[int] | None]:
    """The turns, and where each stood in the request if they may have been put in order."""
    if is_plain_chat(inputs):
        return inputs, None
    if isinstance(inputs, str):
        return [{"speaker": "", "text": inputs}] if is_lone_message(inputs) else as_conversation(inputs).turns, None
    if not isinstance(inputs, list):
        [ordered], _ = ordered_conversations(inputs, linked=linked)
        return ordered.conversation.turns, ordered.places
    if not inputs or not is_turn(inputs[0]):
        return (), None
    if (table := table_from_dataset(inputs)) is None:
        return as_conversation(inputs).turns, None
    conversation, *others = (with_reply_columns(table) if linked else table).conversations
    return () if others else conversation.turns, table.rows_of[0]
