"""Finds the header in rows of cells, below any title, and makes a table of what follows."""

import sys
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

from ..limits import check_empty_cells, check_rows
from .columns import ColumnNames, roles_in
from .table import Table

HEADER_SEARCH_ROWS = 50
# Up to this width, a column without cells is kept.
MAX_PLAIN_WIDTH = 1000
_SAMPLED_ROWS = 2000

NumberedRow = tuple[int, Sequence[Any]]


def is_filled(cell: Any) -> bool:
    return cell is not None and (not isinstance(cell, str) or bool(cell.strip()))


def filled(cells: Sequence[Any]) -> int:
    return sum(map(is_filled, cells))


def find_header(rows: Sequence[NumberedRow], names: ColumnNames) -> tuple[int, int]:
    """The header's position among these non-empty rows, and how many of its names are known (0 if none is)."""
    roles = [roles_in(cells, names) for _, cells in rows]
    widths = [filled(cells) for _, cells in rows]
    for position in sorted(range(len(rows)), key=lambda position: (-len(roles[position]), -widths[position])):
        # Known words under rows as wide as their own are a message, not a header under a title.
        known = len(roles[position])
        as_wide = [above for above in range(position) if widths[above] >= widths[position]]
        set_apart = rows[position][0] - rows[position - 1][0] > 1 or (len(as_wide) == 1 and not roles[as_wide[0]])
        named = any(getattr(names, role) for role in roles[position])
        if known > 2 or (known == 2 and (set_apart or named)) or (known and not as_wide):
            return position, known
    return widths.index(max(widths)), 0


def build_table(header: Sequence[Any], rows: Iterable[NumberedRow]) -> Table:
    """Drops empty rows, repeats of the header, and nameless empty columns at the right."""
    header = _trimmed(header)
    kept: list[Sequence[Any]] = []
    lines = array("L")
    shared: Sequence[int] = range(min(len(header), MAX_PLAIN_WIDTH))
    for line, cells in rows:
        row = _with_shared_texts(cells, shared)
        if len(row) > len(header):
            row = row[: max(len(header), len(_trimmed(row)))]
        if any(map(is_filled, row)) and row != header:
            kept.append(row)
            lines.append(line)
            check_rows(len(kept))
            if len(kept) == _SAMPLED_ROWS:
                shared = [column for column in shared if _recurs(kept, column)]
    width = max(map(len, [header, *kept]))
    names = [str(name).strip() if is_filled(name) else "" for name in header] + [""] * (width - len(header))
    notes = ()
    if width > MAX_PLAIN_WIDTH:
        used = {column for row in kept for column, cell in enumerate(row) if is_filled(cell)}
        names = [name for column, name in enumerate(names) if column in used]
        kept = [[cell for column, cell in enumerate(row) if column in used] for row in kept]
        notes = (f"{width - len(used):,} empty columns left out",) if len(used) < width else ()
    return Table(names, padded(kept, len(names)), lines, notes=notes)


def _recurs(rows: Sequence[Sequence[Any]], column: int) -> bool:
    texts = [row[column] for row in rows if column < len(row) and type(row[column]) is str]
    return len(set(texts)) < 0.9 * len(texts)


def _with_shared_texts(cells: Sequence[Any], columns: Sequence[int]) -> tuple[Any, ...]:
    """Speakers, labels and ids recur, and sharing them keeps a large file small in memory."""
    row, width = list(cells), len(cells)
    for column in columns:
        if column < width and type(cell := row[column]) is str:
            row[column] = sys.intern(cell)
    return tuple(row)


def padded(rows: list[Any], width: int) -> list[Any]:
    """Fills short rows with None, in place."""
    check_empty_cells(width * len(rows) - sum(map(len, rows)))
    for index, row in enumerate(rows):
        if len(row) < width:
            rows[index] = (*row, *[None] * (width - len(row)))
    return rows


def _trimmed(cells: Sequence[Any]) -> tuple[Any, ...]:
    width = len(cells)
    while width and not is_filled(cells[width - 1]):
        width -= 1
    return tuple(cells[:width])
