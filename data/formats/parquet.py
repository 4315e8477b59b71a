"""Parquet files, in and out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...errors import InputError
from ..conversation import encodable
from ..limits import check_bytes, check_rows
from ..tables.table import Table
from .cells import cell_text
from .records import table_from_records

_BATCH_ROWS = 256
_GROUP_ROWS = 32_768

Rows = Callable[[], Iterable[Sequence[Any]]]


def read_parquet(data: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_rows(file.metadata.num_rows)
        check_bytes(sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups)))
        file.scan_contents()  # raises on a column's damaged metadata, which would abort Python if it were asked for
        _check_unpacked_size(data, file.metadata)
        return replace(table_from_records(_records(file)), form="Parquet")
    except InputError:
        raise
    except (pa.ArrowException, ValueError, OSError, OverflowError, KeyError) as error:
        raise InputError(f"it is damaged or not a Parquet file ({error})") from None


def write_parquet(path: Path, header: Sequence[str], rows: Rows) -> None:
    """Goes through the rows twice, a group at a time: first to find each column's type.

    A column that a workbook or JSON can hold and Parquet cannot, of mixed types or empty objects, becomes text.
    """
    types = _column_types(rows, [pa.null()] * len(header))
    schema = pa.schema([(encodable(name), kind or pa.string()) for name, kind in zip(header, types, strict=True)])
    with pq.ParquetWriter(path, schema) as writer:
        for columns in _column_groups(rows()):
            writer.write_table(pa.table(list(map(_array, columns, types)), schema=schema))


def _check_unpacked_size(data: bytes, metadata: Any) -> None:
    """Parquet stores a repeated text once, so each text's length is counted as often as it is used."""
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [(index, group.column(c)) for index, group in enumerate(groups) for c in range(group.num_columns)]
    check_bytes(4 * sum(chunk.num_values for _, chunk in chunks))
    coded = [(i, c.path_in_schema) for i, c in chunks if c.physical_type == "BYTE_ARRAY" and c.has_dictionary_page]
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=list({name for _, name in coded}))
    size = 0
    for index, name in coded:
        for column in file.read_row_group(index, [name]).columns:
            check_bytes(size := size + sum(map(_text_bytes, column.chunks)))


def _text_bytes(array: Any) -> int:
    if pa.types.is_dictionary(array.type):
        functions: Any = pc
        return functions.sum(functions.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if pa.types.is_nested(array.type) else array.nbytes


def _records(file: pq.ParquetFile) -> Iterator[Any]:
    size = 0
    for batch in file.iter_batches(_BATCH_ROWS):
        check_bytes(size := size + batch.nbytes)
        yield from batch.to_pylist()


def _column_groups(rows: Iterable[Sequence[Any]]) -> Iterator[list[Sequence[Any]]]:
    rows = iter(rows)
    return iter(lambda: list(zip(*islice(rows, _GROUP_ROWS), strict=True)), [])


def _column_types(rows: Rows, types: list[pa.DataType | None]) -> list[pa.DataType | None]:
    has_changed = False
    for columns in _column_groups(rows()):
        earlier, types = types, list(map(_widened_type, types, columns))
        has_changed |= any(new not in (old, None) and old != pa.null() for old, new in zip(earlier, types, strict=True))
    return _column_types(rows, types) if has_changed else types  # a float may not hold an earlier group's integers


def _widened_type(kind: pa.DataType | None, values: Sequence[Any]) -> pa.DataType | None:
    """A type that holds these values as well as those before them, or None if only text does."""
    if kind is None:
        return None
    try:
        schemas = [pa.schema({"trial": own}) for own in (kind, pa.array(values).type)]
        [kind] = pa.unify_schemas(schemas, promote_options="permissive").types
        pq.write_table(pa.table({"trial": pa.array(values, kind)[:0]}), pa.BufferOutputStream())
        return kind
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None


def _array(values: Sequence[Any], kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        return pa.array([None if value is None else encodable(cell_text(value)) for value in values], pa.string())
    return pa.array(values, kind)
