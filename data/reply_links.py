"""Works out which turn each turn answers."""

import re
from collections.abc import Mapping
from dataclasses import replace

from .conversation import Conversation

_AT_NAME = re.compile(r"\s*@(\S.{0,60})")
_NAME_AND_MARK = re.compile(r"\s*([^\n:：,，]{1,60})([:：,，])(?!//)")
_WORD_END = re.compile(r"(?<=\S)(?=[\s:：,，;.!?]|$)")
_AFTER_NAME = " \t:：,，;.!?"


def with_links(conversation: Conversation, *, drop_names: bool = False) -> Conversation:
    """Gives every turn but the first a `reply_to`.

    A turn without one that opens with `@name` or `name:` answers that speaker's latest turn, and any other answers
    the turn before. With `drop_names`, such an opening, or `name,`, is taken out of the text.
    """
    latest: dict[str, int] = {}
    turns = []
    for index, turn in enumerate(conversation.turns):
        named, rest = _opening(turn.text, latest)
        reply_to = turn.reply_to
        if reply_to is None and index:
            reply_to = index - 1 if named is None else named
        turns.append(replace(turn, reply_to=reply_to, text=rest if drop_names and rest.strip() else turn.text))
        latest[_key(turn.speaker)] = index
    return replace(conversation, turns=tuple(turns))


def _opening(text: str, latest: Mapping[str, int]) -> tuple[int | None, str]:
    """The turn that the opening links to, and the text after the name."""
    if match := _AT_NAME.match(text):
        for end in reversed([word.start() for word in _WORD_END.finditer(match[1])]):  # the longest name wins
            if (name := _key(match[1][:end])) in latest:
                return latest[name], text[match.start(1) + end :].lstrip(_AFTER_NAME)
    if (match := _NAME_AND_MARK.match(text)) and (name := _key(match[1])) and name in latest:
        return latest[name] if match[2] in ":：" else None, text[match.end() :].lstrip()
    return None, text


def _key(name: str) -> str:
    return name.strip().removeprefix("@").casefold()
