"""GoEmotions (Demszky et al., 2020): lone Reddit comments, as text, label numbers and id, with no header."""

import re
from itertools import islice
from typing import Any

from ...errors import InputError
from ..formats.delimited import lines_of
from ..limits import check_rows
from ..tables.table import Table

LABELS = (
    *("admiration", "amusement", "anger", "annoyance", "approval", "caring", "confusion", "curiosity", "desire"),
    *("disappointment", "disapproval", "disgust", "embarrassment", "excitement", "fear", "gratitude", "grief", "joy"),
    *("love", "nervousness", "optimism", "pride", "realization", "relief", "remorse", "sadness", "surprise", "neutral"),
)

_NUMBER = r"(?:1?\d|2[0-7])"
_COMMENT = re.compile(rf"(?P<text>[^\t]+)\t\"?(?P<labels>{_NUMBER}(?:,{_NUMBER})*)\"?\t(?P<id>e[0-9a-z]{{6}})\s*")


def read_goemotions(text: str) -> Table | None:
    """A conversation per comment, whose labels have equal shares. None for other text."""
    opening = list(islice(filter(str.strip, lines_of(text)), 5))
    if not opening or not all(map(_COMMENT.fullmatch, opening)):
        return None
    rows: list[Any] = []
    lines = []
    for number, line in enumerate(lines_of(text), start=1):
        if line.strip():
            if (comment := _COMMENT.fullmatch(line)) is None:
                raise InputError(f"line {number} is not GoEmotions' 'text<TAB>label numbers<TAB>id'")
            said = comment["text"]
            if len(said) > 1 and said[0] == said[-1] == '"':  # some copies quote the comments that hold a quote
                said = said[1:-1].replace('""', '"')
            rows.append([comment["id"], "", said, {LABELS[int(index)]: 1 for index in comment["labels"].split(",")}])
            lines.append(number)
            check_rows(len(rows))
    return Table(["conversation_id", "speaker", "text", "emotion"], rows, lines)
