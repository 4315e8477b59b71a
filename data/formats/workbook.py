"""Excel workbooks."""

import io
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import WorkSheetParser

from ...errors import InputError
from ..limits import MAX_FILE_BYTES, check_bytes, check_empty_cells, check_rows
from ..options import ReadOptions
from ..tables.columns import candidates
from ..tables.grid import HEADER_SEARCH_ROWS, MAX_PLAIN_WIDTH, build_table, find_header, is_filled
from ..tables.table import Table
from .zips import ZIP_ERRORS, check_packing

# A sheet's XML is several times the size of the same rows as CSV.
MAX_UNPACKED_BYTES = 4 * MAX_FILE_BYTES

Cells = dict[int, Any]  # the filled cells of a row, by column from 0


def read_workbook(data: bytes, options: ReadOptions) -> Table:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB, the limit; split it")
            for entry in archive.infolist():
                check_packing(entry)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True)) as book:
                name, header_line = _find_sheet(book, options)
                return replace(_table(_Sheet(book[name]), header_line, options), form=f"xlsx, sheet '{name}'")
    except InputError:
        raise
    except (*ZIP_ERRORS, LookupError, SyntaxError, OSError, TypeError, AttributeError) as error:
        raise InputError(f"it is damaged, locked with a password or not an xlsx workbook ({error})") from None


class _Sheet:
    """A sheet's filled cells. openpyxl's public reader makes up all the empty ones, and hides what is merged."""

    def __init__(self, sheet: Any) -> None:
        self._sheet = sheet
        self.merged: list[Any] = []

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """A formula gives its saved result, or its own text if it has none, as when `-ok` was taken for a formula."""
        results = self._parsed(computed=True)
        for line, cells in self._parsed(computed=False):
            if any(cell["data_type"] == "f" for cell in cells):
                saved = next(row for number, row in results if number == line)
                cells = [
                    typed
                    if result["data_type"] == "e" or (result["value"], result["data_type"]) == (None, "n")
                    else result
                    for typed, result in zip(cells, saved, strict=True)
                ]
            values = {cell["column"] - 1: getattr(cell["value"], "text", cell["value"]) for cell in cells}
            if values := {c: unescape(v) if isinstance(v, str) else v for c, v in values.items() if is_filled(v)}:
                yield line, values

    def _parsed(self, *, computed: bool) -> Iterator[tuple[int, list[dict[str, Any]]]]:
        book = self._sheet.parent
        with self._sheet._get_source() as source:
            strings, dates, durations = self._sheet._shared_strings, book._date_formats, book._timedelta_formats
            parser: Any = WorkSheetParser(source, strings, computed, book.epoch, dates, durations)
            yield from parser.parse()
            self.merged = list(parser.merged_cells.mergeCell) if parser.merged_cells else []


def _find_sheet(book: Any, options: ReadOptions) -> tuple[str, int]:
    """The sheet's name and the number of its header's row."""
    names = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if options.sheet is not None:
        names = [sheet.title for sheet in book.worksheets if sheet.title.casefold() == options.sheet.casefold()]
        if not names:
            raise InputError(f"it has no sheet '{options.sheet}' (sheets found: {', '.join(book.sheetnames)})")
    headers: dict[str, tuple[int, int]] = {}
    for name in names:
        rows = islice(_Sheet(book[name]).rows(), HEADER_SEARCH_ROWS)
        if opening := [(line, list(cells.values())) for line, cells in rows]:
            position, known = find_header(opening, options.columns)
            headers[name] = min(known, 2), opening[position][0]
    if not headers:
        raise InputError("it is empty")
    most_known = max(known for known, _ in headers.values())
    best = [name for name, (known, _) in headers.items() if known == most_known]
    if len(best) > 1:
        raise InputError(f"several sheets could hold the chats ({', '.join(best)}); name one with --sheet")
    return best[0], headers[best[0]][1]


def _table(sheet: _Sheet, header_line: int, options: ReadOptions) -> Table:
    rows: dict[int, Cells] = {}
    characters = 0
    for line, cells in sheet.rows():
        if line >= header_line:
            check_rows(len(rows))
            # A workbook stores a repeated text once.
            check_bytes(characters := characters + sum(len(cell) for cell in cells.values() if isinstance(cell, str)))
            rows[line] = cells
    used = sorted({column for cells in rows.values() for column in cells})
    columns = used if used[-1] >= MAX_PLAIN_WIDTH else range(used[-1] + 1)
    check_empty_cells(len(rows) * len(columns) - sum(map(len, rows.values())))
    header = list(map(rows.pop(header_line).get, columns))
    _spread_merged(rows, sheet.merged, {columns[index] for index in candidates("text", header, options.columns)})
    return build_table(header, ((line, list(map(cells.get, columns))) for line, cells in rows.items()))


def _spread_merged(rows: dict[int, Cells], merged: list[Any], text_columns: set[int]) -> None:
    """A merged cell holds for all its rows, unless it is a message, which was said once."""
    lines = sorted(rows)
    for area in merged:
        column = area.min_col - 1
        if column not in text_columns and (value := rows.get(area.min_row, {}).get(column)) is not None:
            for index in range(bisect_left(lines, area.min_row + 1), bisect_right(lines, area.max_row)):
                if column in rows[lines[index]]:
                    break
                rows[lines[index]][column] = value
