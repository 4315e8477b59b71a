"""PersonaChat's two layouts: ParlAI's numbered text and `personachat_self_original.json`."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from ...errors import InputError
from ..conversation import as_text
from ..exchanges import ASSISTANT
from ..formats.delimited import lines_of
from ..limits import check_rows
from ..options import SPLIT_NAMES
from ..tables.grid import HEADER_SEARCH_ROWS
from ..tables.table import Table

_COLUMNS = ["conversation_id", "speaker", "text", "persona", "candidates", "context_only"]
_PARTNER = "user"
_NUMBERED = re.compile(r"\s*(\d{1,6})[ \xa0](.*)", re.DOTALL)
_PERSONA = re.compile(r"(your|partner['’]s)\s+persona\s*:(.*)", re.IGNORECASE | re.DOTALL)
_SILENCE = re.compile(r"\s*__\s*silence\s*__\s*", re.IGNORECASE)


def read_parlai(text: str) -> Table | None:
    """`N your persona: ...` lines, then `N query<TAB>reply[<TAB><TAB>a|b|...]`; N restarts. None for other text."""
    start = _parlai_start(text)
    if start is None:
        return None
    rows: list[Any] = []
    lines: list[int] = []
    dialogue, previous = 0, 0
    persona: list[str] = []
    for number, line in islice(enumerate(lines_of(text), start=1), start, None):
        if not line.strip():
            continue
        match = _NUMBERED.fullmatch(line.rstrip("\r\n"))
        sentence = match and _PERSONA.fullmatch(match[2].strip())
        if match is None or not (sentence or "\t" in match[2]):
            raise InputError(f"line {number} is neither 'N your persona: ...' nor 'N message<TAB>reply'")
        if int(match[1]) <= previous or not dialogue:
            dialogue, persona = dialogue + 1, []
        previous = int(match[1])
        if not sentence:
            query, reply, _, candidates = [*match[2].split("\t"), "", ""][:4]
            rows += _pair(dialogue, persona, [query], reply, candidates.split("|") if candidates.strip() else [])
            lines += [number] * (len(rows) - len(lines))
            check_rows(len(rows))
        elif sentence[1].lower() == "your":
            persona.append(sentence[2].strip())
    return Table(list(_COLUMNS), rows, lines)


def read_personachat_json(values: list[Any], split: str | None) -> Table | None:
    """Dialogues of a `personality` and `utterances`, in a list or under split names. None for other JSON."""
    parts = values[0] if len(values) == 1 and isinstance(values[0], Mapping) else {}
    parts = {name: part for name, part in parts.items() if _is_personachat(part)}
    if not parts:
        listed = values[0] if len(values) == 1 and isinstance(values[0], list) else values
        if not _is_personachat(listed):
            return None
        parts = {"": listed}
    if split is not None and len(parts) > 1:
        named = [name for name in parts if name.lower() in SPLIT_NAMES.get(split, (split.lower(),))]
        if not named:
            raise InputError(f"it has no '{split}' part (parts found: {', '.join(parts)})")
        parts = {named[0]: parts[named[0]]}
    rows: list[Any] = []
    for number, dialogue in enumerate((dialogue for part in parts.values() for dialogue in part), start=1):
        try:
            known = 0
            for utterance in dialogue["utterances"]:
                # Each history repeats the dialogue so far, and the true reply is the last candidate.
                history, candidates = list(utterance["history"]), list(utterance["candidates"])
                new = history[known:] or history[-1:]
                rows += _pair(number, dialogue["personality"], new, candidates[-1], candidates)
                known = len(history) + 1
        except (KeyError, IndexError, TypeError) as error:
            raise InputError(f"dialogue {number} lacks a personality, history or candidates ({error!r})") from None
        check_rows(len(rows))
    return Table(list(_COLUMNS), rows)


def _parlai_start(text: str) -> int | None:
    """The first line below any title."""
    opening = [(index, line) for index, line in enumerate(islice(lines_of(text), HEADER_SEARCH_ROWS)) if line.strip()]
    matches = [_NUMBERED.fullmatch(line) for _, line in opening]
    if any(match and _PERSONA.fullmatch(match[2].strip()) for match in matches):
        return next(index for index, line in opening if _PERSONA.search(line) or "\t" in line.strip())
    if not opening or not all(matches) or not opening[0][1].lstrip().startswith("1 "):
        return None
    cells = opening[0][1].rstrip().split("\t")
    # Three filled cells would be a speaker, a text and a label.
    return opening[0][0] if len(cells) == 2 or (len(cells) > 3 and not cells[2]) else None


def _is_personachat(part: Any) -> bool:
    first = part[0] if isinstance(part, list) and part else None
    return isinstance(first, Mapping) and "personality" in first and "utterances" in first


def _pair(
    dialogue: int, persona: Sequence[str], before: Sequence[str], reply: str, candidates: Sequence[str]
) -> list[list[Any]]:
    """The turns that lead up to a reply, of which the last is the partner's, and the reply."""
    rows: list[list[Any]] = [
        [str(dialogue), _PARTNER if (len(before) - index) % 2 else ASSISTANT, text.strip(), persona, None, True]
        for index, text in enumerate(map(as_text, before))
        if not _SILENCE.fullmatch(text)
    ]
    return [*rows, [str(dialogue), ASSISTANT, as_text(reply).strip(), persona, list(candidates) or None, False]]
