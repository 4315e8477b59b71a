"""A text file with one `Speaker: text` a line."""

from typing import Any

from ...errors import InputError
from ..limits import check_rows
from ..tables.grid import HEADER_SEARCH_ROWS
from ..tables.table import Table, counted
from ..times import chronological_reading, epoch_seconds, log_order
from ..transcript import split_transcript

TRANSCRIPT = "a transcript"


def read_transcript(text: str, date_order: str | None) -> Table:
    check_rows(text.count("\n") // 2)  # every other line may be blank
    turns = split_transcript(text, allow_title=True)
    if not turns:
        raise InputError("no line names a speaker; write one 'Speaker: text' a line, or a table with a header")
    if turns[0].line > HEADER_SEARCH_ROWS:
        raise InputError(f"no line before line {turns[0].line} names a speaker; write one 'Speaker: text' a line")
    skipped = 0 if any(turn.time for turn in turns) else 1
    rows: list[Any] = [(turn.time, turn.speaker, turn.text)[skipped:] for turn in turns]
    moments, _ = chronological_reading([turn.time for turn in turns], date_order)
    return Table(
        ["time", "speaker", "text"][skipped:],
        rows,
        [turn.line for turn in turns],
        form=TRANSCRIPT,
        notes=(f"a title of {counted(turns[0].line - 1, 'line')} skipped",) if turns[0].line > 1 else (),
        times=log_order(list(map(epoch_seconds, moments))),
    )
