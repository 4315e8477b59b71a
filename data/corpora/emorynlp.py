"""EmoryNLP's JSON, and the sentiments of its emotions."""

from collections.abc import Mapping
from typing import Any

from ...errors import InputError
from ..tables.columns import ColumnNames, plain_name
from ..tables.table import Table

COLUMNS = ["conversation_id", "speaker", "text", "emotion", "sentiment"]
SENTIMENTS = {
    **dict.fromkeys(("joyful", "peaceful", "powerful"), "positive"),
    **dict.fromkeys(("mad", "sad", "scared"), "negative"),
    "neutral": "neutral",
}


def read_emorynlp_json(values: list[Any], names: ColumnNames) -> Table | None:
    """Each scene is a conversation, and people who speak together count as one speaker. None for other JSON."""
    if len(values) != 1 or not isinstance(values[0], Mapping) or "episodes" not in values[0]:
        return None
    try:
        rows: list[Any] = [
            [scene["scene_id"], ", ".join(turn["speakers"]), turn["transcript"], turn.get("emotion")]
            for episode in values[0]["episodes"]
            for scene in episode["scenes"]
            for turn in scene["utterances"]
        ]
    except (KeyError, TypeError) as error:
        raise InputError(f"it has 'episodes' but not EmoryNLP's scenes and utterances ({error!r})") from None
    return with_sentiment(Table(COLUMNS[:4], rows), names)


def with_sentiment(table: Table, names: ColumnNames) -> Table:
    """EmoryNLP's sentiment follows from its emotions. MELD's does not, and has a column of its own."""
    if plain_name(names.label) != "sentiment" or "sentiment" in table.header:
        return table
    emotions = [str(row[3] or "").strip().lower() for row in table.rows]
    if set(emotions) <= {*SENTIMENTS, ""}:
        table.header = list(COLUMNS)
        table.rows = [[*row, SENTIMENTS.get(e)] for row, e in zip(table.rows, emotions, strict=True)]
    return table
