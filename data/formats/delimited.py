"""CSV and TSV, with whichever separator gives a header."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ...errors import InputError
from ..limits import MAX_FILE_BYTES, check_rows
from ..tables.columns import ColumnNames
from ..tables.grid import HEADER_SEARCH_ROWS, NumberedRow, build_table, filled, find_header
from ..tables.table import Table
from .row_checks import checked_rows

SEPARATORS = ",;\t|"

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def has_header(text: str, names: ColumnNames) -> bool:
    """Whether a `.txt` file is a table rather than a transcript."""
    _, (_, header), known = _find_layout(text, names)
    return known > 1 and not any(":" in cell for cell in header)


def read_delimited(text: str, names: ColumnNames) -> Table:
    separator, (header_line, header), _ = _find_layout(text, names)
    if '"' not in text:
        check_rows(text.count("\n") - HEADER_SEARCH_ROWS)
    quoted = separator != "\t" or _tabs_are_quoted(text, header_line, len(header))
    rows = _rows(text, separator, after_line=header_line, quoted=quoted)
    table = build_table(header, checked_rows(header, rows, separator, names))
    return replace(table, form="TSV" if separator == "\t" else "CSV")


def lines_of(text: str) -> Iterator[str]:
    """Lines with their ends. `splitlines` would also split inside messages, at form feeds and U+2028."""
    return (match[0] for match in _LINE.finditer(text))


def _find_layout(text: str, names: ColumnNames) -> tuple[str, NumberedRow, int]:
    """The separator, the header row, and how many of its names are known."""
    csv.field_size_limit(MAX_FILE_BYTES)
    numbered = ((number, line) for number, line in enumerate(lines_of(text), 1) if line.strip(SEPARATORS + ' "\r\n'))
    opening = list(islice(numbered, HEADER_SEARCH_ROWS))
    if not opening:
        raise InputError("it is empty")
    layouts = []
    for separator in SEPARATORS:
        # Line by line, so that a stray quote in a title cannot swallow the header.
        rows = [(n, next(csv.reader([line], delimiter=separator, skipinitialspace=True))) for n, line in opening]
        position, known = find_header(rows, names)
        layouts.append((separator, rows[position], known))
    return max(layouts, key=lambda layout: (layout[2], filled(layout[1][1])))


def _rows(text: str, separator: str, *, after_line: int, quoted: bool) -> Iterator[NumberedRow]:
    lines = islice(lines_of(text), after_line - 1, None)
    spaced = f"{separator} " in next(lines)
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=spaced, strict=True)
    line = after_line + 1
    try:
        for cells in reader:
            yield line, cells
            line = after_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"row {line} has a misplaced or unclosed double quote ({error}); "
            'wrap the cell in quotes and double the quotes inside it: "she said ""hi"""'
        ) from None


def _tabs_are_quoted(text: str, header_line: int, width: int) -> bool:
    """Spreadsheets quote cells in a TSV file; programs often do not, and then a quote is only a character."""
    try:
        rows = _rows(text, "\t", after_line=header_line, quoted=True)
        spans_lines = sum(any("\n" in cell or "\r" in cell for cell in cells) for _, cells in rows)
    except InputError:
        return False
    plain = (cells for _, cells in _rows(text, "\t", after_line=header_line, quoted=False) if filled(cells))
    return not spans_lines or width == 1 or any(len(cells) != width for cells in plain)
