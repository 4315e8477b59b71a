"""The layouts of published corpora: tab-separated dialogues, EmoryNLP's JSON and DailyDialog's pair of files."""

import csv
import logging
from collections import Counter
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ..chat_table import Table
from ..columns import ColumnNames, plain_name, roles_in
from ..errors import InputError
from .delimited import lines_of
from .grid import HEADER_SEARCH_ROWS, filled
from .options import check_rows
from .text import read_text

logger = logging.getLogger(__name__)

DAILYDIALOG_LABELS = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
END_OF_TURN = "__eou__"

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
_EMORYNLP_SENTIMENTS = {
    **dict.fromkeys(("joyful", "peaceful", "powerful"), "positive"),
    **dict.fromkeys(("mad", "sad", "scared"), "negative"),
    "neutral": "neutral",
}
_CORPUS_LABELS = {*DAILYDIALOG_LABELS, *_MELD_LABELS, *_IEMOCAP_LABELS, *_IEMOCAP_UNSCORED, *_EMORYNLP_SENTIMENTS}
_COLUMNS = ["conversation_id", "speaker", "text", "emotion", "sentiment"]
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
    return _with_sentiment(Table(_COLUMNS[:width], rows, lines), names)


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
    return _with_sentiment(Table(_COLUMNS[:4], rows), names)


def read_dailydialog(path: Path, text: str, *, labelled: bool) -> Table:
    """A dialogue a line, two speakers taking turns, and the labels in the `dialogues_emotion` file beside it."""
    dialogues = [line.strip().removesuffix(END_OF_TURN).split(END_OF_TURN) for line in lines_of(text) if line.strip()]
    split = path.stem.rpartition("_")[2]
    beside = [path.with_name(name) for name in (f"dialogues_emotion_{split}.txt", "dialogues_emotion.txt")]
    emotion_file = next((file for file in beside if file.is_file()), None)
    if emotion_file is None and labelled:
        raise InputError(f"its labels are missing: put DailyDialog's {beside[1].name} beside it")
    digits: list[list[str]] = [[] for _ in dialogues]
    if emotion_file is not None:
        digits = [line.split() for line in lines_of(read_text(emotion_file, None)) if line.strip()]
        if len(digits) != len(dialogues):
            raise InputError(f"it has {len(dialogues)} dialogues but {emotion_file.name} has {len(digits)} lines")
    label_of = {str(digit): label for digit, label in enumerate(DAILYDIALOG_LABELS)}
    rows: list[Any] = []
    misaligned = 0
    for number, (turns, marks) in enumerate(zip(dialogues, digits, strict=True), start=1):
        if unknown := set(marks) - set(label_of):
            raise InputError(f"dialogue {number} has the label '{min(unknown)}'; DailyDialog's are 0 to 6")
        aligned = len(marks) == len(turns)
        misaligned += not aligned
        for index, turn in enumerate(turns):
            rows.append([str(number), "AB"[index % 2], turn.strip(), label_of[marks[index]] if aligned else None])
        check_rows(len(rows))
    if misaligned and labelled:
        logger.warning("%s: %d dialogues have more or fewer labels than turns and stay unlabelled", path, misaligned)
    return Table(_COLUMNS[:4], rows)


def _tab_cells(line: str) -> list[str]:
    """Quotes are characters, unless a program has put them around every cell."""
    if line.startswith('"') and '"\t"' in line:
        return next(csv.reader([line], delimiter="\t"))
    return line.rstrip("\r\n").split("\t")


def _with_sentiment(table: Table, names: ColumnNames) -> Table:
    """EmoryNLP's sentiment follows from its emotions. MELD's does not, and has a column of its own."""
    if plain_name(names.label) != "sentiment" or "sentiment" in table.header:
        return table
    emotions = [str(row[3] or "").strip().lower() for row in table.rows]
    if set(emotions) <= {*_EMORYNLP_SENTIMENTS, ""}:
        table.header = list(_COLUMNS)
        table.rows = [[*row, _EMORYNLP_SENTIMENTS.get(e)] for row, e in zip(table.rows, emotions, strict=True)]
    return table
