"""BRIGHTER (Muhammad et al., 2025): lone messages, with a column of 0 or 1 per emotion."""

from dataclasses import replace
from typing import Any

from ...errors import InputError
from ..conversation import as_text
from ..tables.columns import plain_name
from ..tables.table import Table

EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")


def with_brighter_labels(table: Table) -> Table:
    """Makes each row a conversation and adds its `emotion`: equal shares, or neutral. Other tables stay as they are."""
    header = list(map(plain_name, table.header))
    emotions = {name: index for index, name in enumerate(header) if name in EMOTIONS}
    # Some languages lack one of the emotions.
    if len(emotions) < len(EMOTIONS) - 1 or set(header) - set(emotions) != {"id", "text"}:
        return table
    rows: list[Any] = []
    for row, cells in enumerate(table.rows):
        marks = {name: as_text(cells[index]).strip() for name, index in emotions.items()}
        if wrong := set(marks.values()) - {"0", "1", ""}:
            raise InputError(f"{table.place(row)} has '{min(wrong)[:40]}' where BRIGHTER has 0 or 1")
        felt = {name: 1 for name, mark in marks.items() if mark == "1"}
        rows.append([*cells, "", (felt or "neutral") if any(marks.values()) else None])
    header = [*table.header, "speaker", "emotion"]
    return replace(table, header=header, rows=rows, groups=range(len(rows)), form="BRIGHTER", verbatim=True)
