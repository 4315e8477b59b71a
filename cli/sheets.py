"""Writes a table that is held in memory to a command's --output."""

import sys
from pathlib import Path

from compm.data.atomic import replacing
from compm.data.tables.table import Table
from compm.data.writing import WRITERS, Sheet, check_fits_workbook


def write_sheet(sheet: Sheet, output: Path) -> None:
    if output.suffix.lower() == ".xlsx":
        check_fits_workbook(Table(sheet.header, [*sheet.rows()]), labels=0)
    with replacing(output) as temporary:
        WRITERS[output.suffix.lower()](sheet, temporary)
    print(f"Wrote {output} (rows: {sum(1 for _ in sheet.rows()):,})", file=sys.stderr)
