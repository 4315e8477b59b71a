"""One self-contained page. Users' text reaches it only as JSON, which the script inserts as text nodes."""

import base64
import hashlib
import json
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from compm.data.results import Results

from .emotions import colours_of, is_negative


def write_report(results: Results, path: Path, title: str, customer: str | None = None) -> None:
    path.write_text(report_page(results, title), encoding="utf-8")


def report_page(results: Results, title: str) -> str:
    page, style, script = (
        (files("compm_cli") / "report" / name).read_text(encoding="utf-8")
        for name in ("page.html", "style.css", "script.js")
    )
    # With no "<" in it, no message can close the element that holds the data.
    data = json.dumps(_report_data(results, title), ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    html = Template(page).substitute(style=style, script=script, script_hash=script_hash, data=data)
    return html.encode(errors="backslashreplace").decode()


def _report_data(results: Results, title: str) -> dict[str, Any]:
    negative = [is_negative(label) for label in results.labels]
    negativity = results.probabilities @ np.array(negative, dtype=np.float32)
    conversations = []
    for number, (chat, rows) in enumerate(zip(results.chats.conversations, results.chats.rows_of, strict=True), 1):
        speakers: dict[str, int] = {}
        turns = []
        for turn, row in zip(chat.turns, rows, strict=True):
            label, confidence = results.prediction(row) or (-1, 0)
            turns.append([speakers.setdefault(turn.speaker, len(speakers)), turn.text, label, round(100 * confidence)])
        spoken = [row for turn, row in zip(chat.turns, rows, strict=True) if not turn.is_blank]
        share = round(float(negativity[spoken].mean()), 4) if spoken else 0
        conversations.append(
            {"id": chat.id or str(number), "negative": share, "speakers": list(speakers), "turns": turns}
        )
    return {
        "title": title,
        "labels": results.labels,
        "colours": colours_of(results.labels),
        "negativeLabels": [label for label in results.labels if is_negative(label)],
        "conversations": sorted(conversations, key=lambda conversation: -conversation["negative"]),
    }
