"""A reply to write, learn or score, together with what precedes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from ..errors import InputError
from .conversation import Conversation, as_persona, as_text, plain_text
from .reply_links import with_links
from .tables.chat_table import table_from_dataset
from .tables.nested_turns import ordered_conversations
from .tables.reply_columns import with_reply_columns

ASSISTANT = "assistant"


@dataclass(frozen=True, slots=True)
class Exchange:
    """`speaker` answers turn `reply_to`, having heard the first `heard` turns of the conversation.

    The exchanges of a conversation share it, so that its turns are encoded once. Processors read no turn from `heard`
    on, and neither `reply` nor `distractors`, which only training and evaluation know.
    """

    conversation: Conversation
    heard: int
    speaker: str
    reply_to: int
    reply: str = ""
    distractors: tuple[str, ...] = ()


def exchanges_in(conversation: Conversation) -> list[Exchange]:
    """Every turn but the first. With a persona, only the turns of its owner: "assistant", or else the last speaker."""
    linked = with_links(conversation.without_blank_turns(), drop_names=True)
    speakers = [turn.speaker for turn in linked.turns]
    owner = None
    if linked.persona and speakers:
        owner = next((speaker for speaker in speakers if speaker.casefold() == ASSISTANT), speakers[-1])
    return [
        Exchange(linked, index, turn.speaker, turn.reply_to, turn.text, turn.distractors)
        for index, turn in enumerate(linked.turns)
        if turn.reply_to is not None and not turn.context_only and owner in (None, turn.speaker)
    ]


def next_exchanges(inputs: Any, speaker: Any, reply_to: Any, persona: Any) -> tuple[list[Exchange], bool]:
    """What follows one conversation or each of several, and whether it was one."""
    if (table := table_from_dataset(inputs)) is None:
        ordered, single = ordered_conversations(inputs, linked=True)
        conversations = [chat.conversation for chat in ordered]
    else:
        conversations = with_reply_columns(table).conversations
        single = len(conversations) == 1
    if persona is not None:
        conversations = [replace(conversation, persona=as_persona(persona)) for conversation in conversations]
    return [_next_exchange(conversation, speaker, reply_to) for conversation in conversations], single


def model_text(text: str, lowercase: bool) -> str:
    """Text as a reply model reads it. With `lowercase`, typed text and a corpus's "how are you ?" look alike."""
    text = plain_text(text).strip()
    return re.sub(r"(?<=\S) +(?=[.,!?;:]+(?:\s|$))", "", text.lower()) if lowercase else text


def _next_exchange(conversation: Conversation, speaker: Any, reply_to: Any) -> Exchange:
    spoken = [index for index, turn in enumerate(conversation.turns) if not turn.is_blank]
    if not spoken:
        raise InputError("the conversation has no turn to answer")
    if reply_to is None:
        reply_to = spoken[-1]
    elif isinstance(reply_to, bool) or not isinstance(reply_to, Integral) or reply_to not in spoken:
        raise InputError(
            f"reply_to is {reply_to!r}; use the index, from 0 to {len(conversation.turns) - 1}, of a turn that has text"
        )
    linked = with_links(conversation.without_blank_turns(), drop_names=True)
    answered = spoken.index(int(reply_to))
    speakers = [turn.speaker for turn in linked.turns]
    replier = _likely_replier(speakers, answered) if speaker is None else as_text(speaker)
    return Exchange(linked, len(speakers), replier, answered)


def _likely_replier(speakers: Sequence[str], answered: int) -> str:
    """The latest speaker other than the one answered, or a newcomer. A chat's "system" message is no speaker's."""
    others = (name for name in reversed(speakers) if name not in (speakers[answered], "system"))
    return next(others, f"not {speakers[answered]}")
