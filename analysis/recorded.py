"""Reads back the predictions of a table that has been labelled."""

from typing import Any

import numpy as np

from ..data.results import Results
from ..data.tables.columns import PROBABILITY_PREFIX, prediction_columns
from ..data.tables.table import ChatTable
from ..data.tables.time_columns import as_number
from ..errors import InputError

# A spreadsheet may have saved the probabilities rounded, as it showed them.
_ROUNDING = 0.05


def recorded_results(chats: ChatTable) -> Results | None:
    """The table's own predictions, or None if it has no `p_` columns."""
    table = chats.table
    columns = [c for c in prediction_columns(table.header) if table.header[c].lower().startswith(PROBABILITY_PREFIX)]
    if not columns:
        return None
    probabilities = np.stack([_numbers([cells[column] for cells in table.rows]) for column in columns], axis=1)
    spoken = chats.spoken_rows()
    is_whole = (probabilities >= 0).all(1) & (abs(probabilities.sum(1) - 1) <= _ROUNDING)
    if len(damaged := np.flatnonzero(spoken & ~is_whole)):
        raise InputError(
            f"{table.place(int(damaged[0]))} has text, but its {PROBABILITY_PREFIX} columns do not add up to 1; label "
            "the rows again, or name a --model"
        )
    probabilities[~spoken] = np.nan
    return Results(chats, [table.header[c][len(PROBABILITY_PREFIX) :] for c in columns], probabilities)


def _numbers(cells: list[Any]) -> np.ndarray:
    try:
        return np.array([np.nan if cell is None or cell == "" else float(cell) for cell in cells], dtype=np.float32)
    except (TypeError, ValueError):  # decimal commas, or worse
        return np.array(list(map(as_number, cells)), dtype=np.float32)
