"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from ...errors import InputError
from ..limits import MAX_FILE_BYTES
from ..options import ReadOptions
from ..tables.chat_table import Table
from ..tables.grid import HEADER_SEARCH_ROWS, NumberedRow, build_table, filled, find_header

# A sheet's XML is several times the size of the same rows as CSV.
MAX_UNPACKED_BYTES = 4 * MAX_FILE_BYTES


def read_workbook(path: Path, options: ReadOptions) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GB, the limit; split it")
        with (
            warnings.catch_warnings(),
            closing(openpyxl.load_workbook(path, read_only=True)) as typed,
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as computed,
        ):
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            name, (line, header) = _find_sheet(typed, computed, options)
            rows = islice(_rows(typed[name], computed[name]), line, None)
            return build_table(header, rows, strict_width=False)
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"it is damaged, locked with a password or not an xlsx workbook ({error})") from None


def _find_sheet(typed: Any, computed: Any, options: ReadOptions) -> tuple[str, NumberedRow]:
    names = [sheet.title for sheet in typed.worksheets if sheet.sheet_state == "visible"]
    if options.sheet is not None:
        names = [sheet.title for sheet in typed.worksheets if sheet.title.casefold() == options.sheet.casefold()]
        if not names:
            raise InputError(f"it has no sheet '{options.sheet}' (sheets found: {', '.join(typed.sheetnames)})")
    headers: dict[str, tuple[int, NumberedRow]] = {}
    for name in names:
        rows = (row for row in _rows(typed[name], computed[name]) if filled(row[1]))
        if opening := list(islice(rows, HEADER_SEARCH_ROWS)):
            position, known = find_header(opening, options.columns)
            headers[name] = min(known, 2), opening[position]
    if not headers:
        raise InputError("it is empty")
    most_known = max(known for known, _ in headers.values())
    best = [name for name, (known, _) in headers.items() if known == most_known]
    if len(best) > 1:
        raise InputError(f"several sheets could hold the chats ({', '.join(best)}); name one with --sheet")
    return best[0], headers[best[0]][1]


def _rows(typed: Any, computed: Any) -> Iterator[NumberedRow]:
    """A formula gives its saved result, or its own text if it has none, as when `-ok` was taken for a formula."""
    # Some programs record a wrong size for the sheet, which would cut it short.
    typed.reset_dimensions()
    computed.reset_dimensions()
    results = enumerate(computed.iter_rows(), start=1)
    for line, cells in enumerate(typed.iter_rows(), start=1):
        values = [cell.value for cell in cells]
        if formulas := [index for index, cell in enumerate(cells) if cell.data_type == "f"]:
            saved = next(row for number, row in results if number == line)
            for index in formulas:
                if saved[index].data_type != "e" and (saved[index].value is not None or saved[index].data_type != "n"):
                    values[index] = saved[index].value
        yield line, [unescape(value) if isinstance(value, str) else value for value in values]
