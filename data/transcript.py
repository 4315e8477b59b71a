"""Splits `Speaker: text` transcripts into turns."""

import re
from collections import Counter
from dataclasses import dataclass

from ..errors import InputError

_DATE = r"\d{1,4}[./-]\d{1,2}[./-]\d{1,4}"
_CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d{1,6})?)?(?:\s?[AaPp]\.?[Mm]\b\.?|Z\b)?"
_TIME = rf"(?:{_DATE},?[\sT])?{_CLOCK}(?:,\s{_DATE})?"
# Chat programs put a time before or after the name. Left in the name, it would make each turn a new speaker's.
_TURN = re.compile(
    rf"(?:[\[(]?(?P<before>{_TIME})[\])]?\s{{0,4}}(?:[-–|]\s)?)?"
    rf"(?P<speaker>[^\s:：][^:：]{{0,79}}?)"
    rf"(?:\s{{0,4}}[\[(]?(?<!\d)(?P<after>{_TIME})[\])]?)?"
    r"\s{0,4}(?:(?<!\d):(?!//)|:(?!//|\d\d)|：)(?P<text>.*)"
)
_MAX_NAME_WORDS = 5
_EMOTICON = re.compile(r"['^-]?(?:[()\[\]/\\|*]+|[DPpOo3])(?:\s|$)")
_TITLE_FIELD = re.compile(
    r"(?i)date|time|subject|title|topic|participants|attendees|duration|location|from|to|cc|status|url|source"
    r"|(?:chat|ticket|case|session|meeting|conversation)(?: (?:id|no|number|title|started))?|started|exported(?: \w+)?"
)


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
    lines = re.split(r"\r\n|\r|\n", transcript)
    matches = [_TURN.fullmatch(line.strip()) for line in lines]
    uses = Counter(match["speaker"] for match in matches if match and not _EMOTICON.match(match["text"]))
    turns: list[TranscriptTurn] = []
    bodies: list[list[str]] = []
    turn_indent = 0
    for number, (raw, match) in enumerate(zip(lines, matches, strict=True), start=1):
        if not (line := raw.strip()):
            continue
        indent = len(raw) - len(raw.lstrip())
        # A triple-quoted string indents every line but its first.
        hangs = bool(turns) and indent >= turn_indent + 2 and (turns[-1].line > 1 or not match or allow_title)
        if match and not hangs and _names_speaker(match, uses[match["speaker"]]):
            turns.append(TranscriptTurn(match["speaker"].strip(), "", match["before"] or match["after"] or "", number))
            bodies.append([match["text"].strip()])
            turn_indent = indent
        elif turns:
            bodies[-1].append(line)
        elif not allow_title:
            raise InputError(f"line {number} names no speaker; a transcript has one 'Speaker: text' a line")
    for turn, body in zip(turns, bodies, strict=True):
        turn.text = "\n".join(body).strip()
    return turns[_title_fields(turns, lines) :] if allow_title else turns


def _names_speaker(match: re.Match[str], uses: int) -> bool:
    """Whether the words before the colon are a name. `uses` counts the lines that they open, but for emoticons."""
    if not uses:
        return False
    words = match["speaker"].split()
    if len(words) <= _MAX_NAME_WORDS or match["before"] or match["after"] or uses > 1:
        return True
    return 2 * sum(bool(re.match(r"[(\[+]?\d", word)) or word.lstrip("([")[:1].isupper() for word in words) > len(words)


def _title_fields(turns: list[TranscriptTurn], lines: list[str]) -> int:
    """How many of the first turns are really a title's fields, such as `Date: 2 March`."""
    uses = Counter(turn.speaker for turn in turns)

    def is_field(turn: TranscriptTurn) -> bool:
        return uses[turn.speaker] == 1 and not turn.time and bool(_TITLE_FIELD.fullmatch(turn.speaker))

    # Fields with other names are known by a blank line under their block, which the turns below do not have.
    after_gap = [index for index, turn in enumerate(turns) if index and not lines[turn.line - 2].strip()]
    if after_gap and after_gap[0] + 1 < len(turns) and after_gap[1:2] != [after_gap[0] + 1]:
        block = turns[: after_gap[0]]
        titled = any(is_field(turn) or re.fullmatch(rf"{_DATE}(?:,? {_CLOCK})?", turn.text) for turn in block)
        if titled and all(uses[turn.speaker] == 1 for turn in block):
            return len(block)
    return next((index for index, turn in enumerate(turns) if not is_field(turn)), 0)
