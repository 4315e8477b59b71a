"""Labels a Spark DataFrame. Spark shuffles and retries; each task runs the table code on whole conversations."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from ..data.options import ReadOptions
from ..data.results import extended_header, prediction_header
from ..data.tables.columns import NO_COLUMN, column_error, position_of
from ..data.tables.grid import is_filled
from ..data.tables.table import DATE, ChatTable
from ..data.tables.turn_order import TURN_NUMBER_NAMES
from ..data.times import DATE_ORDERS, fitting_readings
from ..errors import InputError
from ..models.base.modeling_base import HUB_ARGUMENTS
from ..pretrained.by_language import BundledByLanguage
from ..pretrained.loading import emotion_pipeline, fingerprint, model_labels
from .frames import as_frame, cells_of, chats_from_rows, keywords_for_flags, labelled, reads_reply_links

try:
    from pyspark import TaskContext
    from pyspark.sql import Column, DataFrame
    from pyspark.sql import functions as F
    from pyspark.sql.types import DoubleType, NumericType, StringType, StructField, StructType
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'Spark needs {error.name}; in a clone of the project, run: pip install ".[spark]"'
    ) from None

_SAMPLED_ROWS, _SAMPLED_CONVERSATIONS = 20_000, 500
_MOST_TIED = 0.05
_USUAL_TASKS = 200  # Spark's default, for platforms whose setting is "auto"
_KEY, _POSITION = "key", "position"


def label(
    df: DataFrame,
    model: str | os.PathLike | None = None,
    *,
    text_column: str | None = None,
    speaker_column: str | None = None,
    conversation_column: str | None = None,
    time_column: str | None = None,
    date_order: str | None = None,
    **settings: Any,
) -> DataFrame:
    """Returns the DataFrame with `predicted_emotion`, `confidence` and a `p_` column per label, in no fixed order.

    The columns are chosen at once, from a sample. The model runs when the result is used, in as many tasks as
    `spark.sql.shuffle.partitions` says.

    Args:
        df: A turn a row, with a conversation id, and a time or a turn number.
        model: What `emotion_pipeline` takes; a folder must be at the same path on every executor. By default, the
            bundled model for each conversation's language.
        settings: Arguments of `emotion_pipeline`, such as `precision`.
    """
    if not isinstance(df, DataFrame):
        raise InputError(f"expected a Spark DataFrame, not a {type(df).__name__}; compm.label takes the other kinds")
    if not isinstance(model, str | os.PathLike | None):
        raise InputError("each executor loads the model itself, so give its name or folder, not a pipeline")
    name, weights = None if model is None else str(os.fspath(model)), None
    if name and Path(name, "config.json").is_file():
        name, weights = os.path.abspath(name), fingerprint(name)
    added = prediction_header(model_labels(name, **{key: settings[key] for key in HUB_ARGUMENTS if key in settings}))
    options = ReadOptions(
        text_column, speaker_column, conversation_column, time_column=time_column, date_order=date_order
    )
    header = df.columns
    # Spark reads a dot in a name as a field, and takes no notice of case.
    df = df.toDF(*map(str, range(len(header))))
    clashing = [column for column in header if column.lower() in map(str.lower, added)]
    names = [*extended_header(header, clashing)[: len(header)], *added]
    types = [StringType(), *[DoubleType()] * (len(added) - 1)]
    schema = StructType([*df.schema, *(StructField(f"added {n}", kind) for n, kind in enumerate(types))])

    with keywords_for_flags():
        sample = _sample(df, header, options)
        if not sample.table.rows:
            return df.to(schema).toDF(*names)
        is_shuffled = _is_shuffled(df)
        _check_order(sample, options, is_shuffled=is_shuffled)
        options = _settled_options(sample, options)
    job = _Job(header, options, reads_reply_links(name, settings), name, weights, settings)
    tasks = df.sparkSession.conf.get("spark.sql.shuffle.partitions") or ""
    key = _key_of(sample.columns.conversation)
    # A retried shuffle gives its rows in another order. Spark would then give up on a job that had numbered them.
    position = F.lit(0) if is_shuffled else F.monotonically_increasing_id()
    ties = _tie_breakers(df, header) if is_shuffled else [F.col(_POSITION)]
    number = [] if sample.numbered_by is None else [_as_number(sample.numbered_by).asc_nulls_last()]
    return (
        df.withColumns({_KEY: key, _POSITION: position})
        .where(key != "")
        # Without a count, Spark would merge partitions by their bytes, which say nothing of the model's time.
        .repartition(int(tasks) if tasks.isdigit() else _USUAL_TASKS, _KEY)
        .sortWithinPartitions(_KEY, *number, *ties)
        .drop(_POSITION)
        .mapInArrow(job.run, schema)
        .union(df.where(key == "").to(schema))
        .toDF(*names)
    )


def _key_of(column: int | None) -> Column:
    """The conversation's id as `id_text` spells it."""
    trimmed = F.regexp_replace(F.nvl(F.col(str(column)).cast("string"), F.lit("")), r"(?U)^\s+|\s+$|^NaN$", "")
    return F.regexp_replace(trimmed, r"^(-?\d+)[.,]0+$", "$1")


def _as_number(column: int) -> Column:
    return F.col(str(column)).try_cast("double")


def _is_shuffled(df: DataFrame) -> bool:
    """Whether the rows have lost their source's order, as in a join or `repartition`."""
    with redirect_stdout(io.StringIO()) as plan:
        df.explain()
    return bool(re.search(r"(?m)^[\s:+-]*\w*(?<!Broadcast)Exchange\b", plan.getvalue()))


def _tie_breakers(df: DataFrame, header: list[str]) -> list[Column]:
    """Any turn number, and then the columns of numbers and texts from the left, where a message id tends to be."""
    number = position_of(header, *TURN_NUMBER_NAMES)
    plain = [F.col(field.name) for field in df.schema if isinstance(field.dataType, NumericType | StringType)]
    return plain if number is None else [_as_number(number), *plain]


def _sample(df: DataFrame, header: list[str], options: ReadOptions) -> ChatTable:
    """Some whole conversations, for the first rows alone may each be of another."""

    def read(rows: DataFrame, options: ReadOptions) -> ChatTable:
        return chats_from_rows(header, cells_of(as_frame(rows.limit(_SAMPLED_ROWS).toArrow()))[1], options)

    first = read(df, replace(options, time_column=NO_COLUMN))
    column = first.columns.conversation
    if column is None or column >= len(header):
        raise column_error("Spark needs a column that tells conversations apart", "conversation", header)
    key = _key_of(column)
    if not df.where((key == "") & F.col(str(first.columns.text)).cast("string").rlike(r"(?U)\S")).isEmpty():
        raise InputError(f"a row has text but no '{header[column]}'; fill it in, or filter such rows out")
    keys = df.where(key != "").select(key).limit(_SAMPLED_ROWS).collect()
    chosen = list(dict.fromkeys(row[0] for row in keys))
    chosen = chosen[:: max(1, len(chosen) // _SAMPLED_CONVERSATIONS)]
    return read(df.where(key.isin(chosen)), replace(options, **_column_names(first))) if chosen else first


def _column_names(chats: ChatTable) -> dict[str, Any]:
    columns = {role: getattr(chats.columns, role) for role in ("text", "speaker", "conversation")}
    # Naming a column that a layout has fixed, such as the `role` of OpenAI's messages, would change how it is read.
    chosen = {role: at for role, at in columns.items() if getattr(chats.table.names, role) is None}
    return {f"{role}_column": NO_COLUMN if at is None else chats.table.header[at] for role, at in chosen.items()}


def _check_order(sample: ChatTable, options: ReadOptions, *, is_shuffled: bool) -> None:
    """Refuses a table whose turns would be read in an order that means nothing."""
    header, times = sample.table.header, sample.ordered_by
    if sample.numbered_by is not None:
        return
    if times is None:
        if is_shuffled or options.time_column is None:
            cause = "Spark's rows have no order, and no column has each turn's time or a number such as 'turn'"
            raise column_error(cause, "time", header)
    elif is_shuffled and options.time_column is None:
        distinct = sum(len({times.readings[0][row] for row in rows}) for rows in sample.rows_of)
        if distinct < (1 - _MOST_TIED) * len(sample.table.rows):
            raise InputError(
                f"many turns of a conversation have the same '{times.name}', and a shuffle has lost their order; add "
                f"a column 'turn' with their numbers, or pass --time_column '{header[times.position]}' to accept that"
            )


def _settled_options(sample: ChatTable, options: ReadOptions) -> ReadOptions:
    """Names every choice, so that no task makes another from its own rows."""
    header, times = sample.table.header, sample.ordered_by
    if times is None:
        return replace(options, time_column=NO_COLUMN, **_column_names(sample))
    order = options.date_order
    if order is None and times.kind == DATE:
        cells = [row[times.position] for row in sample.table.rows]
        if len(found := fitting_readings(cells, None)) > 1:
            raise InputError(
                f"the dates in '{times.name}' fit both day first and month first; pass --date_order day_first or "
                "--date_order month_first"
            )
        fitting = [order for order in DATE_ORDERS[:2] if fitting_readings(cells, order) == found]
        order = fitting[0] if len(fitting) == 1 else None
    return replace(options, time_column=header[times.position], date_order=order, **_column_names(sample))


@dataclass(frozen=True)
class _Job:
    """What is sent to the executors."""

    header: list[str]
    options: ReadOptions
    linked: bool
    model: str | None
    weights: str | None
    settings: dict[str, Any]

    def run(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in _whole_conversations(batches):
            with keywords_for_flags():
                chats = self._read(table)
            results = labelled(chats, _worker_model(self.model, self.weights, **self.settings), {})
            label, *scores = zip(*map(results.added_cells, range(len(table))), strict=True)
            for column in (pa.array(label, pa.string()), *(pa.array(score, pa.float64()) for score in scores)):
                table = table.append_column(f"added {table.num_columns - len(self.header)}", column)
            yield from table.to_batches()

    def _read(self, table: pa.Table) -> ChatTable:
        options, rows = self.options, cells_of(as_frame(table))[1]
        if options.time_column in self.header:
            column = self.header.index(options.time_column)
            if not any(is_filled(row[column]) for row in rows):  # which in a whole table would be an error
                options = replace(options, time_column=NO_COLUMN)
        return chats_from_rows(self.header, rows, options, linked=self.linked)


def _whole_conversations(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Cuts sorted batches anew, so that each one's last conversation waits for its rest. The key is dropped."""
    waiting: list[pa.RecordBatch] = []
    for batch in filter(len, batches):
        keys = batch.column(_KEY)
        start = keys.index(keys[-1]).as_py()
        if start or (waiting and waiting[-1].column(_KEY)[-1] != keys[0]):
            yield pa.Table.from_batches([*waiting, batch[:start]]).drop_columns(_KEY)
            waiting = []
        waiting.append(batch[start:])
    if waiting:
        yield pa.Table.from_batches(waiting).drop_columns(_KEY)


@lru_cache(maxsize=2)
def _worker_model(model: str | None, weights: str | None, **settings: Any) -> Any:
    """Loaded once per Python worker, which Spark keeps between tasks, on the task's own cores or GPU.

    Args:
        weights: A folder's fingerprint, so that a model that has been saved there anew is loaded anew.
    """
    task: Any = TaskContext.get()
    torch.set_num_threads(task.cpus())
    os.environ["RAYON_NUM_THREADS"] = str(task.cpus())  # the tokenizers' threads
    gpus = task.resources().get("gpu")
    settings.setdefault("device", f"cuda:{gpus.addresses[0]}" if gpus else "cpu")
    return BundledByLanguage(lambda _: None, **settings) if model is None else emotion_pipeline(model, **settings)
