"""The limits on a file's size."""

from ..errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000
MAX_FILES = 500_000
MAX_EMPTY_CELLS = 50_000_000


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it holds {size / 2**20:,.0f} MB and the limit is {MAX_FILE_BYTES // 2**20} MB; split it")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"it has more than {MAX_ROWS:,} rows, which is the limit; split it")


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise InputError(f"it has more than {MAX_FILES:,} files, which is the limit; name a part of it")


def check_empty_cells(count: int) -> None:
    """A small file can stand for a huge table, if its rows are short and a few reach far."""
    if count > MAX_EMPTY_CELLS:
        raise InputError(f"its table has more than {MAX_EMPTY_CELLS:,} empty cells, the limit; remove unused columns")
