"""Splits `Speaker: text` transcripts into turns."""

import re
from dataclasses import dataclass

from ..errors import InputError

_DATE = r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}"
_CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d{1,6})?)?(?:\s?[AaPp]\.?[Mm]\b\.?|Z\b)?"
_TIME = rf"(?:{_DATE},?[\sT])?{_CLOCK}(?:,\s{_DATE})?"
# Chat programs put a time before or after the name. Left in the name, it would make each turn a new speaker's.
_TURN = re.compile(
    rf"(?:[\[(]?(?P<before>{_TIME})[\])]?\s{{0,4}}(?:[-–|]\s)?)?"
    rf"(?P<speaker>[^\s:：][^:：]{{0,59}}?)"
    rf"(?:\s{{0,4}}[\[(]?(?<!\d)(?P<after>{_TIME})[\])]?)?"
    r"\s{0,4}(?:(?<!\d):(?!//)|:(?!//|\d\d)|：)(?P<text>.*)"
)
_MAX_NAME_WORDS = 5


@dataclass
class TranscriptTurn:
    speaker: str
    text: str
    time: str
    line: int


def is_transcript(text: str) -> bool:
    """Whether the first line names a speaker."""
    return bool(split_transcript(text.lstrip().partition("\n")[0], allow_title=True))


def split_transcript(transcript: str, *, allow_title: bool = False) -> list[TranscriptTurn]:
    """Blank lines are ignored. A line with no speaker, or indented under a turn, continues that turn."""
    turns: list[TranscriptTurn] = []
    bodies: list[list[str]] = []
    turn_indent = 0
    for number, raw in enumerate(re.split(r"\r\n|\r|\n", transcript), start=1):
        line = raw.strip()
        if not line:
            continue
        indent = len(raw) - len(raw.lstrip())
        match = _TURN.fullmatch(line)
        # A triple-quoted string indents every line but its first.
        hangs = bool(turns) and indent >= turn_indent + 2 and (turns[-1].line > 1 or not match or allow_title)
        if match and len(match["speaker"].split()) <= _MAX_NAME_WORDS and not hangs:
            turns.append(TranscriptTurn(match["speaker"].strip(), "", match["before"] or match["after"] or "", number))
            bodies.append([match["text"].strip()])
            turn_indent = indent
        elif turns:
            bodies[-1].append(line)
        elif not allow_title:
            raise InputError(f"line {number} names no speaker; a transcript has one 'Speaker: text' a line")
    for turn, body in zip(turns, bodies, strict=True):
        turn.text = "\n".join(body).strip()
    return turns
