"""ATOMIC's CSV (Sap et al., 2019): an event a row, and a JSON list of inferences per relation."""

import json
import os
from pathlib import Path

from ...errors import InputError, errors_naming
from ..formats.delimited import read_delimited
from ..limits import check_bytes
from ..relations import ATOMIC_RELATIONS, RELATIONS
from ..tables.columns import ColumnNames, plain_name
from ..text import read_text

Inference = tuple[str, str]  # a relation and its text


def read_inferences(path: str | os.PathLike, encoding: str | None = None) -> dict[str, list[Inference]]:
    """Each event's distinct inferences, from all of its rows."""
    with errors_naming(os.fspath(path)):
        check_bytes(Path(path).stat().st_size)
        table = read_delimited(read_text(Path(path), encoding), ColumnNames(text="event", label=RELATIONS[0]))
        header = list(map(plain_name, table.header))
        wanted = ("event", *ATOMIC_RELATIONS)
        if repeated := [name for name in wanted if header.count(name.lower()) > 1]:
            raise InputError(f"it has two columns named {repeated[0]}")
        cells = {name: table.texts(header.index(name.lower())) for name in wanted if name.lower() in header}
        if missing := [name for name in ("event", *RELATIONS) if name not in cells]:
            raise InputError(f"it is not ATOMIC's CSV, for it lacks the columns {', '.join(missing)}")

        events: dict[str, dict[Inference, None]] = {}
        for row, event in enumerate(cells.pop("event")):
            for relation, column in cells.items():
                for text in _texts(column[row], f"{table.place(row)}, column '{relation}'"):
                    if not event.strip():
                        raise InputError(f"{table.place(row)} has inferences but no event")
                    events.setdefault(" ".join(event.split()), {})[relation, text] = None
        if not events:
            raise InputError("it has no inferences")
        return {event: list(inferences) for event, inferences in events.items()}


def _texts(cell: str, place: str) -> list[str]:
    try:
        texts = json.loads(cell.strip() or "[]")
    except (ValueError, RecursionError):
        texts = None
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise InputError(f'{place} must hold a JSON list of texts, such as ["tired", "proud"]')
    return [" ".join(text.split()) for text in texts if text.strip()]
