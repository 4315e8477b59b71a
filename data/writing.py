"""Results as CSV, TSV, xlsx, JSON, JSON Lines or Parquet."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TextIO

from ..errors import InputError
from .conversation import encodable
from .formats.cells import cell_text
from .tables.table import Table

XLSX_MAX_ROWS = 1_048_575
XLSX_MAX_COLUMNS = 16_384
XLSX_MAX_CHARACTERS = 32_767

_FORMULA_START = re.compile(r"\s*[=+\-@]")
_SIGNED_NUMBER = re.compile(r"\s*[+-]\d[\d.,]*(?:[eE][+-]?\d+)?\s*")


class Sheet(Protocol):
    """What can be written: predictions, or a summary of them."""

    @property
    def header(self) -> list[str]: ...

    def rows(self) -> Iterable[Sequence[Any]]: ...


def write_csv(results: Sheet, stream: TextIO, separator: str = ",") -> None:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    writer = csv.writer(stream, delimiter=separator)
    writer.writerow(map(inert_text, results.header))
    writer.writerows(map(inert_text, row) for row in results.rows())


def check_fits_workbook(table: Table, labels: int) -> None:
    """Excel's limits, checked before any time is spent on predictions."""
    advice = "write .csv, .jsonl or .parquet instead"
    if len(table.rows) > XLSX_MAX_ROWS or len(table.header) + 2 + labels > XLSX_MAX_COLUMNS:
        raise InputError(f"a sheet holds {XLSX_MAX_ROWS:,} rows and {XLSX_MAX_COLUMNS:,} columns; {advice}")
    for row, cells in enumerate(table.rows):
        if any(len(_as_string(cell)) > XLSX_MAX_CHARACTERS for cell in cells):
            raise InputError(f"{table.place(row)} has a cell over Excel's {XLSX_MAX_CHARACTERS:,} characters; {advice}")


def _write_delimited(results: Sheet, path: Path, separator: str) -> None:
    # Without the byte-order mark, Excel reads the file in the local code page.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as stream:
        write_csv(results, stream, separator)


def _write_json_lines(results: Sheet, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as stream:
        stream.writelines(f"{record}\n" for record in _json_records(results))


def _write_json(results: Sheet, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace") as stream:
        stream.writelines(f"{',' if i else '['}\n{record}" for i, record in enumerate(_json_records(results)))
        stream.write("\n]\n")


def _write_parquet(results: Sheet, path: Path) -> None:
    from .formats.parquet import write_parquet  # slow to import

    write_parquet(path, _distinct(results.header), results.rows)


class _OpenBuffer(io.BytesIO):
    """Takes writes for as long as it lives. A zip that a full disk has interrupted writes again when collected."""

    def close(self) -> None:
        pass


@contextmanager
def new_workbook(path: Path) -> Iterator[Any]:
    """An XlsxWriter workbook, whose rows must be written in order. It is saved when the block ends."""
    from xlsxwriter import Workbook  # slow to import
    from xlsxwriter.exceptions import FileCreateError

    packed = _OpenBuffer()
    try:
        with Workbook(packed, {"constant_memory": True, "tmpdir": str(path.parent), "use_zip64": True}) as book:
            yield book
    except FileCreateError as error:
        raise error.args[0] from None
    path.write_bytes(packed.getbuffer())


def _write_workbook(results: Sheet, path: Path) -> None:
    with new_workbook(path) as book:
        sheet = book.add_worksheet("emotions")
        bold, day, moment = map(
            book.add_format, ({"bold": True}, {"num_format": "yyyy-mm-dd"}, {"num_format": "yyyy-mm-dd hh:mm:ss"})
        )
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(results.header) - 1, 18)
        for column, name in enumerate(results.header):
            write_text(sheet, 0, column, name, bold)
        for row, cells in enumerate(results.rows(), start=1):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, int | float) and abs(cell) < 10**15:  # Excel keeps 15 digits
                    sheet.write_number(row, column, cell)
                elif isinstance(cell, date) and getattr(cell, "tzinfo", None) is None and cell.year > 1900:
                    sheet.write_datetime(row, column, cell, moment if isinstance(cell, datetime) else day)
                elif text := _as_string(cell):
                    write_text(sheet, row, column, text)


def write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    text = encodable(text)
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own rich-text XML and write it unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)


def _json_records(results: Sheet) -> Iterator[str]:
    header = _distinct(results.header)
    for row in results.rows():
        cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
        yield json.dumps(dict(zip(header, cells, strict=True)), ensure_ascii=False, default=str)


def _distinct(header: Sequence[str]) -> list[str]:
    """A table may leave names blank or repeat them; JSON and Parquet would lose such columns."""
    names: dict[str, None] = {}
    for position, name in enumerate(header, start=1):
        while not name or name in names:
            name = f"{name or 'column'}_{position}"
        names[name] = None
    return list(names)


def _as_string(cell: Any) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return cell_text(cell)


def inert_text(cell: Any) -> str:
    """A cell as text that no spreadsheet would run as a formula."""
    text = _as_string(cell)
    return f"'{text}" if _FORMULA_START.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


WRITERS: dict[str, Callable[[Sheet, Path], None]] = {
    ".csv": partial(_write_delimited, separator=","),
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": _write_workbook,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
}
