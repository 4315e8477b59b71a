"""Notices exports that list each conversation's newest message first."""

import re
import warnings
from dataclasses import replace
from datetime import datetime, timezone
from itertools import pairwise
from typing import Any

from dateutil import parser

from ..conversation import as_text
from .chat_table import ChatTable
from .columns import plain_name

_TIME_NAMES = {"timestamp", "datetime", "time", "date", "created", "createdat", "sent", "sentat", "ts"}
_SAMPLED_CONVERSATIONS = 200
_SAMPLED_TURNS = 50


def oldest_first(chats: ChatTable) -> ChatTable:
    """Reverses the turns if the dates run backwards, whether read day first or month first. The rows stay put."""
    columns = [index for index, name in enumerate(chats.table.header) if plain_name(name) in _TIME_NAMES]
    directions = {_direction(chats, column, day_first) for column in columns for day_first in (False, True)}
    if directions - {0} == {-1}:
        chats.rows_of = [rows[::-1] for rows in chats.rows_of]
        chats.conversations = [replace(chat, turns=chat.turns[::-1]) for chat in chats.conversations]
    return chats


def _direction(chats: ChatTable, column: int, day_first: bool) -> int:
    """1 if the times ever go forwards, -1 if only backwards, 0 if they are equal or are no dates."""
    direction = 0
    for rows in chats.rows_of[:_SAMPLED_CONVERSATIONS]:
        cells = [chats.table.rows[row][column] for row in rows[:_SAMPLED_TURNS]]
        try:
            times = [_seconds(cell, day_first) for cell in cells if cell not in (None, "")]
        except (ValueError, OverflowError):
            return 0
        for earlier, later in pairwise(times):
            if later > earlier:
                return 1
            direction = -1 if later < earlier else direction
    return direction


def _seconds(cell: Any, day_first: bool) -> float:
    text = as_text(cell).strip()
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.search(r"\d{4}|\d[./-]\d+[./-]\d", text):
        raise ValueError("a time of day without a date starts again at midnight")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about unknown time zone names
        moment: datetime = parser.parse(text, dayfirst=day_first and not re.match(r"\d{4}", text))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
