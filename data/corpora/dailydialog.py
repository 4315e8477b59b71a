"""DailyDialog's pair of files."""

import logging
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..formats.delimited import lines_of
from ..limits import check_rows
from ..tables.table import Table
from ..text import read_text

logger = logging.getLogger(__name__)

DAILYDIALOG_LABELS = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
END_OF_TURN = "__eou__"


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
    return Table(["conversation_id", "speaker", "text", "emotion"], rows)
