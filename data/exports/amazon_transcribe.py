"""Amazon Transcribe's JSON. A segment is a turn or, where there are none, a speaker's run of words."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby
from typing import Any

from ..documents import JSON, Document
from .messages import Chat, Export, Message, first, has_keys

_UNSPACED = re.compile(r"(?<=[\u3000-\u30ff\u4e00-\u9fff，！？]) (?=[\u3000-\u30ff\u4e00-\u9fff])")

Word = tuple[float, str, int, str]  # its start, speaker, segment and text


def read(document: Document) -> list[Chat] | None:
    job = first(document.values)
    if not has_keys(job, "results") or not has_keys(job["results"], "transcripts"):
        return None
    return [Chat(_messages(part["results"]), part.get("jobName")) for part in document.values]


def _messages(results: dict[str, Any]) -> Iterator[Message]:
    if segments := results.get("audio_segments"):
        for segment in segments:
            yield Message(_speaker(segment), segment["transcript"], timedelta(seconds=float(segment["start_time"])))
        return
    labels = results.get("speaker_labels") or {}
    owners = {
        float(item["start_time"]): (segment["speaker_label"], number)
        for number, segment in enumerate(labels.get("segments", ()))
        for item in segment["items"]
    }
    channels = (results.get("channel_labels") or {}).get("channels") or [results]
    words = sorted((word for channel in channels for word in _words(channel, owners)), key=lambda word: word[0])
    for (speaker, _), run in groupby(words, key=lambda word: word[1:3]):
        starts, _, _, texts = zip(*run, strict=True)
        yield Message(speaker, _UNSPACED.sub("", " ".join(texts)), timedelta(seconds=starts[0]))


def _words(channel: dict[str, Any], owners: dict[float, tuple[str, int]]) -> list[Word]:
    """Punctuation has no time, and joins the word before it. With no speakers, a sentence is a segment."""
    words: list[Word] = []
    sentence = 0
    for item in channel["items"]:
        text = item["alternatives"][0]["content"]
        if "start_time" in item:
            start, speaker = float(item["start_time"]), _speaker(item) or _speaker(channel)
            unowned = words[-1][1:3] if owners and words and not speaker else (speaker, 0 if speaker else sentence)
            words.append((start, *owners.get(start, unowned), text))
        elif words:
            words[-1] = (*words[-1][:3], words[-1][3] + text)
            sentence += text in ".?!。？！"
    return words


def _speaker(record: dict[str, Any]) -> str:
    return record.get("speaker_label") or record.get("channel_label") or ""


AMAZON_TRANSCRIBE = Export("Amazon Transcribe", JSON, read, is_recording=True)
