"""Picks the turns most worth checking, and writes them within their conversations as a workbook to fill in."""

import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..data.conversation import plain_text
from ..data.results import Results
from ..data.tables.review_table import AT_RANDOM, FOR_DOUBT, PICKED, REVIEW_NAMES
from ..data.writing import new_workbook, write_text
from ..errors import InputError
from .summaries import conversation_names

MAX_COUNT = 10_000
# A conversation that is longer than this gives only the turns around those picked.
WHOLE_TURNS, TURNS_BEFORE, TURNS_AFTER = 60, 30, 3

_WIDTHS = {
    REVIEW_NAMES.conversation: 18,
    "turn": 7,
    REVIEW_NAMES.speaker: 16,
    REVIEW_NAMES.text: 80,
    REVIEW_NAMES.label: 14,
    "suggestion": 14,
    PICKED: 12,
    "reply_to": 10,
}
_CHARACTERS_PER_LINE, _LINE_POINTS, _MOST_POINTS = 85, 15, 409


def check_count(count: int) -> None:
    if not 2 <= count <= MAX_COUNT:
        raise InputError(f"--count is {count}; it must lie between 2 and {MAX_COUNT:,}")


def pick_turns(results: Results, count: int, seed: int = 0) -> dict[int, str]:
    """Why each of `count` rows was picked: half at random, and half for the small lead of their likeliest label.

    No text is picked twice for doubt, so a canned message does not fill the sheet.
    """
    check_count(count)
    texts = {
        row: turn.text
        for conversation, rows in zip(results.chats.conversations, results.chats.rows_of, strict=True)
        for turn, row in zip(conversation.turns, rows, strict=True)
        if not turn.is_blank
    }
    if not (rows := list(texts)):
        raise InputError("there is no message to check")
    picked = dict.fromkeys(random.Random(seed).sample(rows, (min(count, len(rows)) + 1) // 2), AT_RANDOM)
    ranked = np.sort(results.probabilities[rows], axis=1)
    seen = set()
    for index in np.argsort(ranked[:, -1] - ranked[:, -2:][:, 0], kind="stable").tolist():
        if len(picked) == count:
            break
        row = rows[index]
        if row not in picked and (words := " ".join(texts[row].casefold().split())) not in seen:
            picked[row] = FOR_DOUBT
            seen.add(words)
    return picked


def write_review(results: Results, picked: Mapping[int, str], path: Path) -> None:
    """The model's label is shown only for a doubtful turn: beside a random one it would sway the score."""
    records = list(_records(results, picked))
    header = [str(name) for name in _WIDTHS if name != "reply_to" or any(r[name] is not None for r in records)]
    label = header.index(str(REVIEW_NAMES.label))
    with new_workbook(path) as book:
        sheet, choices = book.add_worksheet("to check"), book.add_worksheet("labels")
        for row, name in enumerate(results.labels):
            write_text(choices, row, 0, name)
        choices.hide()
        styles = {
            (first, chosen): book.add_format(
                {"text_wrap": True, "valign": "top", "top": int(first)}
                | ({"bg_color": "#fff2cc"} if chosen else {"font_color": "#595959"})
            )
            for first in (False, True)
            for chosen in (False, True)
        }
        bold, blank = book.add_format({"bold": True}), book.add_format({"border": 1, "bg_color": "#ffe066"})
        for column, name in enumerate(header):
            sheet.set_column(column, column, _WIDTHS[name])
            write_text(sheet, 0, column, name, bold)
        for row, record in enumerate(records, start=1):
            style = styles[record["first"], bool(record[PICKED])]
            sheet.set_row(row, _height(record[str(REVIEW_NAMES.text)]))
            for column, cell in enumerate(map(record.get, header)):
                if cell and isinstance(cell, str):
                    write_text(sheet, row, column, cell, style)
                else:
                    sheet.write(row, column, cell, blank if column == label and record[PICKED] else style)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(records), len(header) - 1)
        drop_down = {
            "validate": "list",
            "source": f"=labels!$A$1:$A${len(results.labels)}",
            "error_type": "warning",
            "error_message": "That is not one of the model's labels.",
            "input_message": "Choose the speaker's emotion in every yellow row, also where the suggestion is right.",
        }
        sheet.data_validation(1, label, len(records), label, drop_down)


def _records(results: Results, picked: Mapping[int, str]) -> Iterator[dict[Any, Any]]:
    """The sheet's rows. Each excerpt has a name of its own, since it is read back as a conversation."""
    chats, used = results.chats, set()
    for name, conversation, rows in zip(conversation_names(chats), chats.conversations, chats.rows_of, strict=True):
        spoken = [index for index, turn in enumerate(conversation.turns) if not turn.is_blank]
        for excerpt in _excerpts([place for place, index in enumerate(spoken) if rows[index] in picked], len(spoken)):
            title = name if len(excerpt) == len(spoken) else f"{name}, from turn {excerpt.start + 1}"
            while title in used:
                title += "+"
            used.add(title)
            kept = spoken[excerpt.start : excerpt.stop]
            for place, index, turn in zip(excerpt, kept, conversation.with_only(kept).turns, strict=True):
                reason = picked.get(rows[index])
                yield {
                    REVIEW_NAMES.conversation: title,
                    "turn": place + 1,
                    REVIEW_NAMES.speaker: turn.speaker,
                    REVIEW_NAMES.text: plain_text(turn.text),
                    "suggestion": results.added_cells(rows[index])[0] if reason == FOR_DOUBT else None,
                    PICKED: reason,
                    "reply_to": turn.reply_to,
                    "first": place == excerpt.start,
                }


def _excerpts(places: Sequence[int], turns: int) -> list[range]:
    if places and turns <= WHOLE_TURNS:
        return [range(turns)]
    excerpts: list[range] = []
    for place in places:
        start = max(0, place - TURNS_BEFORE)
        if excerpts and start <= excerpts[-1].stop:
            start = excerpts.pop().start
        excerpts.append(range(start, min(turns, place + TURNS_AFTER + 1)))
    return excerpts


def _height(text: str) -> int:
    """Not every spreadsheet fits a row to its wrapped text."""
    return min(_MOST_POINTS, _LINE_POINTS * sum(len(line) // _CHARACTERS_PER_LINE + 1 for line in text.split("\n")))
