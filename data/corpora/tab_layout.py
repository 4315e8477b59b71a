"""The tab-separated dialogues in which MELD, EmoryNLP, IEMOCAP and DailyDialog circulate."""

import csv
from collections import Counter
from itertools import islice
from typing import Any

from ...errors import InputError
from ..formats.delimited import lines_of
from ..limits import check_rows
from ..tables.columns import ColumnNames, plain_name, roles_in
from ..tables.grid import HEADER_SEARCH_ROWS, filled
from ..tables.table import Table
from .dailydialog import DAILYDIALOG_LABELS
from .emorynlp import COLUMNS, SENTIMENTS, with_sentiment

_MELD_LABELS = ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")
_IEMOCAP_LABELS = {
    "ang": "angry",
    "exc": "excited",
    "fru": "frustrated",
    "hap": "happy",
    "neu": "neutral",
    "sad": "sad",
}
_IEMOCAP_UNSCORED = ("dis", "fea", "oth", "sur", "xxx")
_CORPUS_LABELS = {*DAILYDIALOG_LABELS, *_MELD_LABELS, *_IEMOCAP_LABELS, *_IEMOCAP_UNSCORED, *SENTIMENTS}
_MAX_TAB_LABELS = 50
_TAB_HEADER = ["speaker", "utterance", "emotion", "sentiment"]


def read_tab_layout(text: str, names: ColumnNames) -> Table | None:
    """Speaker, text and label, unquoted, with a blank line between dialogues. None if the text is something else."""
    opening = [_tab_cells(line) for line in islice(lines_of(text), HEADER_SEARCH_ROWS)]
    start = next((index for index, cells in enumerate(opening) if len(cells) > 2 and filled(cells) > 1), None)
    if start is None:
        return None
    first = opening[start]
    # MELD's header. Without the blank line under it, the file is an ordinary table.
    headed = list(map(plain_name, first)) == _TAB_HEADER and not any(map(filled, opening[start + 1 : start + 2]))
    if not headed and (len(first) > 4 or any(len(roles_in(cells, names)) > 1 for cells in opening)):
        return None
    rows: list[Any] = []
    lines: list[int] = []
    dialogue, ended = 0, True
    for number, line in islice(enumerate(lines_of(text), start=1), start + headed, None):
        if filled(cells := _tab_cells(line)):
            dialogue += ended
            rows.append([str(dialogue), *cells])
            lines.append(number)
            check_rows(len(rows))
        ended = not filled(cells)
    labels = Counter(row[3].strip().lower() for row in rows if len(row) > 3)
    first_label = first[2].strip().lower()
    # With no header, only recurring labels in the third column show that this is the layout.
    recur = start == 0 and labels[first_label] > 1 and len(labels) <= min(len(rows) / 2, _MAX_TAB_LABELS)
    if not headed and first_label not in _CORPUS_LABELS and (not recur or first[0].lower() in _CORPUS_LABELS):
        return None
    width = len(first) + 1
    for line, row in zip(lines, rows, strict=True):
        if not 3 <= len(row) <= width:
            raise InputError(f"line {line} is not 'speaker<TAB>text<TAB>label' like the lines before it")
        row += [None] * (width - len(row))
    if set(labels) <= {*_IEMOCAP_LABELS, *_IEMOCAP_UNSCORED, ""} and set(labels) - {"sad", ""}:
        for row in rows:
            row[3] = _IEMOCAP_LABELS.get((row[3] or "").strip().lower())
    return with_sentiment(Table(COLUMNS[:width], rows, lines), names)


def _tab_cells(line: str) -> list[str]:
    """Quotes are characters, unless a program has put them around every cell."""
    if line.startswith('"') and '"\t"' in line:
        return next(csv.reader([line], delimiter="\t"))
    return line.rstrip("\r\n").split("\t")
