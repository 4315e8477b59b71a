"""pandas, Polars and Arrow tables in, and the same kind out."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..data.options import ReadOptions
from ..data.results import Results, prediction_header
from ..data.tables.chat_table import group_turns
from ..data.tables.columns import PREDICTED
from ..data.tables.paired_turns import paired_columns
from ..data.tables.reply_columns import with_reply_columns
from ..data.tables.table import ChatTable, Table
from ..errors import InputError
from ..models.base.configuration_base import EMOTION
from ..models.base.modeling_base import HUB_ARGUMENTS
from ..pretrained.by_language import BundledByLanguage
from ..pretrained.loading import emotion_pipeline, model_kind
from .negativity import negative_labels
from .recorded import recorded_results
from .summaries import SHARES, Question

logger = logging.getLogger(__name__)


def label(
    frame: Any,
    model: Any = None,
    *,
    text_column: str | None = None,
    speaker_column: str | None = None,
    conversation_column: str | None = None,
    time_column: str | None = None,
    date_order: str | None = None,
    **settings: Any,
) -> Any:
    """Returns the frame with `predicted_emotion`, `confidence` and a `p_` column per label, and its rows in place.

    Args:
        frame: A pandas or Polars DataFrame or an Arrow table with a turn a row. Its columns are found as a file's are.
        model: A pipeline, or what `emotion_pipeline` takes. By default, the bundled model for each conversation's
            language.
        settings: Arguments of `emotion_pipeline`, such as `device` and `precision`.
    """
    import narwhals as nw  # slow to import

    options = ReadOptions(
        text_column, speaker_column, conversation_column, time_column=time_column, date_order=date_order
    )
    with keywords_for_flags():
        wrapped = as_frame(frame)
        header, rows = cells_of(wrapped)
        chats = chats_from_rows(header, rows, options, linked=reads_reply_links(model, settings))
        results = labelled(chats, model, settings)

    names, width = results.header, len(wrapped.columns)
    types = dict.fromkeys(prediction_header(results.labels), nw.Float64()) | {PREDICTED: nw.String()}
    added = [[*cells[len(header) :], *results.added_cells(row)] for row, cells in enumerate(chats.table.rows)]
    backend = wrapped.implementation
    series = [
        nw.new_series(name, [cells[column] for cells in added], types.get(name), backend=backend)
        for column, name in enumerate(names[len(header) :])
    ]
    renamed = {old: new for old, new in zip(wrapped.columns, names[:width], strict=True) if str(old) != new}
    return wrapped.rename(renamed).with_columns(series).to_native()


def summarize(
    frame: Any,
    model: Any = None,
    *,
    customer: str | None = None,
    by: str | Sequence[str] | None = None,
    negative: str | Sequence[str] | None = None,
    text_column: str | None = None,
    speaker_column: str | None = None,
    conversation_column: str | None = None,
    time_column: str | None = None,
    date_order: str | None = None,
    **settings: Any,
) -> Any:
    """Returns a frame of the same kind that says how each conversation, or each group of them, began and ended.

    Args:
        frame: What `label` takes or returns. Its predictions are used, unless it has none or a `model` is given.
        customer: Whose feelings count, such as "role=customer", or "none" for everyone's. By default the roles say.
        by: Columns, "agent", "day", "week" or "month". Without it there is a row per conversation.
        negative: The labels that count as negative. By default anger, sadness, fear and their like.
    """
    import narwhals as nw  # slow to import

    options = ReadOptions(
        text_column, speaker_column, conversation_column, time_column=time_column, date_order=date_order
    )
    with keywords_for_flags():
        wrapped = as_frame(frame)
        chats = chats_from_rows(*cells_of(wrapped), options, linked=reads_reply_links(model, settings), in_place=False)
        question = Question(chats, customer, _as_list(by))
        recorded = recorded_results(chats) if model is None else None
        if recorded and settings:
            raise InputError(f"'{min(settings)}' is not an argument for a frame that is labelled already")
        results = recorded or labelled(chats, model, settings)
        negative = negative_labels(results.labels, _as_list(negative))
    logger.info("%s", question.description(negative))
    summary = question.answer(results, negative)

    backend = wrapped.implementation
    types: dict[str, Any] = dict.fromkeys(SHARES, nw.Float64())
    types["turning_point"] = nw.Float64() if backend.is_pandas_like() else nw.Int64()  # pandas' gaps are NaN
    columns = zip(summary.header, summary.columns, strict=True)
    return nw.from_dict({n: nw.new_series(n, cells, types.get(n), backend=backend) for n, cells in columns}).to_native()


def chats_from_rows(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    options: ReadOptions,
    *,
    linked: bool = False,
    in_place: bool = True,
) -> ChatTable:
    """Groups a frame's rows as a file's would be.

    Args:
        linked: Reads any reply links.
        in_place: Refuses rows that each hold two turns, so that the result's rows are the frame's.
    """
    table = Table(list(header), list(rows), form="a data frame")
    if in_place and (pair := paired_columns(table, options.columns)):
        both = " and ".join(f"'{header[column]}'" for column in pair)
        raise InputError(f"{both} both hold messages, and a row has one prediction; name one with --text_column")
    chats = group_turns(table, options.columns, date_order=options.date_order)
    chats = replace(with_reply_columns(chats) if linked else chats, source="the rows").speech_only()
    logger.info("%s", chats.summary)
    return chats


def as_frame(frame: Any) -> Any:
    """The frame as narwhals' DataFrame."""
    import narwhals as nw

    try:
        return nw.from_native(frame, eager_only=True)
    except TypeError:
        kind, is_spark = type(frame).__name__, type(frame).__module__.startswith("pyspark")
        advice = "; use compm.analysis.spark" if is_spark else "; collect it first" * hasattr(frame, "collect")
        raise InputError(f"expected a pandas or Polars DataFrame or an Arrow table, not a {kind}{advice}") from None
    except nw.exceptions.DuplicateError:
        raise InputError("several of the frame's columns have one name; rename them") from None


def cells_of(frame: Any) -> tuple[list[str], list[Sequence[Any]]]:
    """The header and the rows of narwhals' DataFrame. The named levels of a pandas index follow the columns."""
    import narwhals as nw

    columns = {name: frame.get_column(name).to_list() for name in frame.columns}
    if (index := nw.maybe_get_index(frame)) is not None:
        levels = (name for name in index.names if name is not None and name not in frame.columns)
        columns |= {name: index.get_level_values(name).tolist() for name in levels}
    return list(map(str, columns)), list(zip(*columns.values(), strict=True))


def reads_reply_links(model: Any, settings: dict[str, Any]) -> bool:
    if hasattr(model, "logits"):
        return model.model.config.reads_reply_links
    hub = {name: settings[name] for name in HUB_ARGUMENTS if name in settings}
    return model_kind(model, EMOTION, **hub)[0].reads_reply_links


def labelled(chats: ChatTable, model: Any, settings: dict[str, Any]) -> Results:
    """Runs a pipeline, a named model or, for None, the bundled model of each conversation's language."""
    if not hasattr(model, "logits"):
        model = BundledByLanguage(logger.info, **settings) if model is None else emotion_pipeline(model, **settings)
    elif settings:
        raise InputError(f"'{min(settings)}' cannot be given together with a pipeline, which has its own settings")
    return Results(chats, model.labels, model.logits(chats.conversations))


def _as_list(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names or ()))


@contextmanager
def keywords_for_flags() -> Iterator[None]:
    """Rewrites the advice of an error for Python: `--time_column none` becomes `time_column="none"`."""
    try:
        yield
    except InputError as error:
        flag = r"(?<= )--([a-z_]+)(?: (none|\w+_first)\b| '([^']*)')?"
        message = re.sub(flag, lambda f: f'{f[1]}="{v}"' if (v := f[2] or f[3]) else f"{f[1]}=", str(error))
        raise type(error)(message) from None
