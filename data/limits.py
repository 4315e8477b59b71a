"""The limits on a file's size."""

from ..errors import InputError

MAX_FILE_BYTES = 512 * 2**20
MAX_ROWS = 2_000_000


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"it holds {size / 2**20:,.0f} MB and the limit is {MAX_FILE_BYTES // 2**20} MB; split it")


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"it has more than {MAX_ROWS:,} rows, which is the limit; split it")
