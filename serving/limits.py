"""What a server takes on, and how it refuses the rest."""

from dataclasses import dataclass
from typing import Any

from ..data.conversation import TURN_LIST_KEYS, is_turn

UPLOAD_SECONDS = 30
# The bodies that a server holds at once may add up to this many of the largest.
LARGEST_BODIES_HELD = 32
# Turns with other fields than a speaker and a text become a table, with a cell for each turn and each field's name.
MAX_FIELDS = 100
# nginx's status for it. Only the metrics show it.
CLIENT_GONE = 499

# A status's `error_type` and meaning.
REFUSALS = {
    401: ("unauthorized", "The API key is missing or wrong."),
    404: ("not_found", "There is no such route."),
    405: ("not_allowed", "The route takes another method."),
    408: ("timeout", "The body took too long to arrive."),
    413: ("too_large", "The request is over a limit."),
    422: ("validation", "The body is not a request that the model can answer."),
    429: ("overloaded", "The queue is full. Nothing was done, so send the request again."),
    CLIENT_GONE: ("gone", "The client hung up before its turn came."),
    500: ("backend", "The model failed."),
}


class RefusalError(Exception):
    """Becomes a response with this status and one line."""

    def __init__(self, status: int, line: str) -> None:
        super().__init__(line)
        self.status = status


@dataclass(frozen=True)
class Limits:
    cache_bytes: int
    body_bytes: int
    turns: int
    queue: int

    def check_body(self, size: int) -> None:
        if size > self.body_bytes:
            raise RefusalError(413, f"the body is over the limit of {self.body_bytes:,} bytes (--max_body_mb)")

    def check_turns(self, count: int, what: str = "turns") -> None:
        if count > self.turns:
            raise RefusalError(413, f"the request has {count:,} {what}; the limit is {self.turns:,} (--max_turns)")

    def check_inputs(self, inputs: Any) -> None:
        """Measures one conversation or several, without reading them."""
        several = isinstance(inputs, list) and inputs and not is_turn(inputs[0])
        conversations = list(map(_unread_turns, inputs if several else [inputs]))
        self.check_turns(sum(len(turns) or 1 for turns in conversations))
        fields = set().union(*(turn for turns in conversations for turn in turns if isinstance(turn, dict)))
        if len(fields) > MAX_FIELDS:
            raise RefusalError(413, f"the turns have {len(fields):,} different fields; the limit is {MAX_FIELDS}")


def _unread_turns(conversation: Any) -> list[Any]:
    """Each line of a string counts as one."""
    if isinstance(conversation, str):
        return conversation.splitlines()
    if isinstance(conversation, dict):
        conversation = next((conversation[key] for key in TURN_LIST_KEYS if key in conversation), None)
    return conversation if isinstance(conversation, list) else []
