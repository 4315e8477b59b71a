"""Finds the header in rows of cells, below any title, and makes a table of what follows."""

import sys
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from ...errors import InputError
from ..limits import check_rows
from .chat_table import Table
from .columns import ColumnNames, roles_in

HEADER_SEARCH_ROWS = 50

NumberedRow = tuple[int, Sequence[Any]]


def filled(cells: Sequence[Any]) -> int:
    return sum(1 for cell in cells if cell is not None and (not isinstance(cell, str) or cell.strip()))


def find_header(rows: Sequence[NumberedRow], names: ColumnNames) -> tuple[int, int]:
    """The header's position among these non-empty rows, and how many of its names are known (0 if none is)."""
    known = [len(roles_in(cells, names)) for _, cells in rows]
    widths = [filled(cells) for _, cells in rows]
    for position in sorted(range(len(rows)), key=lambda position: (-known[position], -widths[position])):
        # One known word under rows as wide as its own is a message, not a header under a title.
        if known[position] > 1 or (known[position] and all(width < widths[position] for width in widths[:position])):
            return position, known[position]
    return widths.index(max(widths)), 0


def build_table(header: Sequence[Any], rows: Iterable[NumberedRow], *, strict_width: bool) -> Table:
    """Drops empty rows and repeats of the header. With `strict_width`, a cell beyond the header is an error."""
    header = list(header)
    width = len(header)
    kept: list[Sequence[Any]] = []
    lines = array("L")
    for line, cells in rows:
        if not filled(cells) or list(cells) == header:
            continue
        if len(cells) > width and filled(cells[width:]):
            if strict_width:
                raise InputError(
                    f"row {line} has {len(cells)} cells but the header has {width}; "
                    "put double quotes around any message that holds the separator"
                )
            width = len(cells)
        # Speakers, labels and ids recur, and sharing them keeps a large file small in memory.
        kept.append(tuple(sys.intern(cell) if type(cell) is str else cell for cell in cells[:width]))
        lines.append(line)
        check_rows(len(kept))
    header += [None] * (width - len(header))
    while width and not filled(header[width - 1 : width]) and not any(filled(row[width - 1 : width]) for row in kept):
        width -= 1
    for index, row in enumerate(kept):
        if len(row) != width:
            kept[index] = (*row, *[None] * width)[:width]
    return Table([str(name).strip() if filled([name]) else "" for name in header[:width]], kept, lines)
