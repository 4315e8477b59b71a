"""Standard input and named pipes, which can be read only once and have no suffix to tell their format."""

import csv
import io
import re
import sys
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..errors import InputError
from . import limits
from .formats.delimited import SEPARATORS, lines_of
from .formats.zips import ZIP_ERRORS
from .options import ReadOptions
from .tables.columns import candidates
from .text import decode

STANDARD_INPUT = "-"

# Also below a comment or a code fence, where the records would otherwise pass for a transcript's lines.
_JSON = re.compile(r'\s*(?:(?:#|//|```).*\n\s*){0,50}(?:\{\s*["}]|\[\s*[\[\]{"])')
_OPENING_ROWS = 10


def source_name(source: str) -> str:
    return "standard input" if source == STANDARD_INPUT else source


def is_stream(source: str) -> bool:
    return source == STANDARD_INPUT or Path(source).is_fifo()


def read_stream(source: str, options: ReadOptions) -> tuple[Path, bytes]:
    """A path that ends in the format's suffix, and the contents."""
    if source == STANDARD_INPUT:
        data = sys.stdin.buffer.read(limits.MAX_FILE_BYTES + 1)
    else:
        with open(source, "rb") as stream:
            data = stream.read(limits.MAX_FILE_BYTES + 1)
    if len(data) > limits.MAX_FILE_BYTES:
        raise InputError(f"it holds more than {limits.MAX_FILE_BYTES // 2**20} MB, which is the limit; split it")
    path = Path(source_name(source))
    return path.with_suffix(path.suffix or _suffix_of(data, options)), data


def _suffix_of(data: bytes, options: ReadOptions) -> str:
    if data.startswith(b"PAR1"):
        return ".parquet"
    if data.startswith(b"PK\x03\x04"):
        with suppress(*ZIP_ERRORS):  # the zip's reader will say what is wrong
            if "xl/workbook.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist():
                return ".xlsx"
        return ".zip"
    text = decode(data, options.encoding)[0]
    if not text.strip():
        raise InputError("it is empty")
    return ".json" if _JSON.match(text) else ".csv" if _opens_with_header(text, options) else ".txt"


def _opens_with_header(text: str, options: ReadOptions) -> bool:
    """Whether the first line names the text column, or has as many cells as the lines below it."""
    csv.field_size_limit(limits.MAX_FILE_BYTES)
    for separator in SEPARATORS:
        header, *rows = islice(filter(None, csv.reader(lines_of(text), delimiter=separator)), _OPENING_ROWS)
        is_grid = len(header) > 1 and {len(row) for row in rows} == {len(header)}
        if ":" not in "".join(header) and (is_grid or candidates("text", header, options.columns)):
            return True
    return False
