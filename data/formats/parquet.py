"""Parquet files, in and out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from ..conversation import encodable
from ..limits import check_bytes, check_rows
from ..tables.chat_table import Table
from .cells import cell_text
from .records import table_from_records


def read_parquet(path: Path) -> Table:
    try:
        with pq.ParquetFile(path) as file:
            check_rows(file.metadata.num_rows)
            check_bytes(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
            return table_from_records(record for batch in file.iter_batches() for record in batch.to_pylist())
    except InputError:
        raise
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"it is damaged or not a Parquet file ({error})") from None


def write_parquet(path: Path, header: Sequence[str], columns: Sequence[Sequence[Any]]) -> None:
    pq.write_table(pa.table([_array(column) for column in columns], names=list(header)), path)


def _array(values: Sequence[Any]) -> pa.Array:
    """A column of mixed types, which a workbook or JSON can hold and Parquet cannot, becomes text."""
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.array([None if value is None else encodable(cell_text(value)) for value in values])
