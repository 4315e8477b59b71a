"""WebVTT and SubRip: the transcripts of Zoom and Teams, and subtitles. A cue is a turn."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from ...errors import InputError
from ..documents import CAPTIONS, TEXT, Document
from ..markup import with_entities_read
from .messages import Chat, Export, Message
from .text_logs import log_lines

_SUBRIP = re.compile(r"^\s?\d+[ \t]*[\r\n]+[ \t]*\d+:\d\d:\d\d[,.]\d+ *-->", re.MULTILINE)
_TIMING = re.compile(r"\s*[\d:.,]+\s*-->")
_VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s([^<>]*)>")
_STYLE = re.compile(r"</?(?:[biuv]|c|lang|ruby|rt|font)(?:[.\s][^<>]*)?>|<[\d:.]{5,13}>|\{\\[^{}]*\}")
_NAME = re.compile(r"(?:- |>> )?(?:\[(?P<bracketed>[^\[\]]{1,80})\]:|(?P<bare>[^:.!?\[][^:!?]{0,79})(?::(?=\s|$)|：))")
_SOUND = re.compile(r"(?:\[[^\[\]]*\]|\([^()]*\)|[♪♫\s])*")
_TITLE_CHARACTERS = 400


def read(document: Document) -> list[Chat] | None:
    opening = document.text[:_TITLE_CHARACTERS]
    start = re.search(r"^[ \t]*WEBVTT", opening, re.MULTILINE) or _SUBRIP.search(opening.replace("\r", "\n"))
    if start is None:
        if document.suffix in CAPTIONS:
            raise InputError("it opens with neither 'WEBVTT' nor a numbered cue")
        return None
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    lines = [line.strip() for line in log_lines(document.text[start.start() :].lstrip())]
    try:
        cues = webvtt.from_buffer(io.StringIO("\n".join(lines)), "srt" if start.re is _SUBRIP else "vtt").captions
    except (MalformedFileError, MalformedCaptionError) as error:
        raise InputError(f"its cues are damaged ({error})") from None
    _refuse_lost_lines(lines, cues)
    return [Chat(_messages(cues))]


def _refuse_lost_lines(lines: Sequence[str], cues: Sequence[Any]) -> None:
    """The parser skips what it cannot read, so the first line under each timing must be found among its cues."""
    unclaimed = Counter(line for cue in cues for line in cue.lines)
    for index, line in enumerate(lines[:-1]):
        text = next(filter(None, lines[index + 1 : index + 3]), "") if "-->" in line else ""
        if text and not any(map(_TIMING.match, lines[index + 1 : index + 4])):
            unclaimed[text] -= 1
            if unclaimed[text] < 0:
                raise InputError(f"the cue at '{line[:40]}' is damaged; mend its number and times, or remove it")


def _messages(cues: Sequence[Any]) -> Iterator[Message]:
    pieces = [(cue, voice, text) for cue in cues for voice, text in _voices(" ".join(cue.lines))]
    names = [None if voice else _NAME.match(text) for _, voice, text in pieces]
    uses = Counter(name[0] for name in names if name)
    # Where few cues open with a name, words before a colon are mostly speech.
    all_named = 2 * uses.total() > len(pieces)
    speaker = ""
    for (cue, voice, text), name in zip(pieces, names, strict=True):
        if name and (all_named or name["bracketed"] or name[0].isupper() or uses[name[0]] > 1):
            voice, text = name["bracketed"] or name["bare"], text[name.end() :]
        speaker = voice or speaker
        hours, minutes, seconds = map(float, cue.start.split(":"))
        position = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        yield Message(speaker, text, position, is_speech=not _SOUND.fullmatch(text))


def _voices(cue_text: str) -> list[tuple[str, str]]:
    """Each voice of a cue with its words."""
    parts = [with_entities_read(_STYLE.sub("", part)).strip() for part in ["", *_VOICE.split(cue_text)]]
    return [(voice, text) for voice, text in zip(parts[::2], parts[1::2], strict=True) if text]


CAPTION_FILES = Export("captions", (*CAPTIONS, *TEXT), read, is_recording=True)
