"""Tables whose rows each hold a message and its answer."""

import re
from dataclasses import replace
from typing import Any

from ..conversation import own_words, turn_of
from .column_choice import is_wordy
from .columns import ColumnNames, candidates, plain_name, position_of
from .table import ChatTable, Table

TURN_COLUMNS = ["turn_speaker", "turn_text", "turn_number"]

_ASKING = re.compile(r"prompt|question|query|(?:user|customer|human)(?:message|text|input|query)")
_ANSWERING = re.compile(
    r"(?:bot|agent|assistant|ai)?(?:response|reply|answer)(?:text)?|completion|(?:bot|agent)message"
)


def paired_columns(table: Table, names: ColumnNames) -> tuple[int, int] | None:
    """The columns of the message and of its answer, if there are both and no text column has been named."""
    if names.over(table.names).text is not None or table.verbatim:
        return None
    plain = list(map(plain_name, table.header))
    asking = candidates("text", table.header, names) or [c for c, name in enumerate(plain) if _ASKING.fullmatch(name)]
    answering = [c for c, name in enumerate(plain) if _ANSWERING.fullmatch(name) and _holds_words(table.sample(c)[0])]
    return (asking[0], answering[0]) if len(asking) == len(answering) == 1 else None


def with_answers(chats: ChatTable, asking: int, answering: int) -> ChatTable:
    """Follows each turn with its answer, on a copy of its row. `TURN_COLUMNS` say which turn a row stands for."""
    source, header = chats.table, chats.table.header
    answers = source.texts(answering)
    agent = position_of(header, "agent", "agentname", "responder")
    agents = [""] * len(answers) if agent is None else source.texts(agent)
    rows: list[Any] = [None] * (2 * len(answers))
    conversations = []
    for conversation, own_rows in zip(chats.conversations, chats.rows_of, strict=True):
        turns = []
        for turn, row in zip(conversation.turns, own_rows, strict=True):
            answer = turn_of(agents[row].strip() or header[answering], answers[row], own_words(answers[row]))
            turns += [replace(turn, speaker=turn.speaker or header[asking]), answer]
            for number, said in enumerate(turns[-2:], start=len(turns) - 2):
                rows[2 * row + number % 2] = (*source.rows[row], said.speaker, said.written, number)
        conversations.append(replace(conversation, turns=tuple(turns)))
    lines = [line for line in source.lines or range(1, len(answers) + 1) for _ in range(2)]
    notes = (*source.notes, f"two turns a row, the second from '{header[answering]}'")
    table = Table([*header, *TURN_COLUMNS], rows, lines, form=source.form, notes=notes)
    rows_of = [[2 * row + second for row in own_rows for second in range(2)] for own_rows in chats.rows_of]
    columns = replace(chats.columns, speaker=len(header), text=len(header) + 1)
    times = chats.ordered_by
    times = times and replace(times, readings=[[time for time in own for _ in range(2)] for own in times.readings])
    return replace(chats, table=table, conversations=conversations, rows_of=rows_of, columns=columns, ordered_by=times)


def _holds_words(cells: list[Any]) -> bool:
    """A column called `reply` may also hold flags, counts or ids."""
    words = (cell for cell in cells if isinstance(cell, str) and cell.lower() not in ("true", "false", "yes", "no"))
    return any(is_wordy(cell) or (len(cell) > 1 and cell.rstrip(".!?").isalpha()) for cell in words)
