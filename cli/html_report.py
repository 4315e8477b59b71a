"""One self-contained page. Users' text reaches it only as JSON, which the script inserts as text nodes."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template

from compm.data.results import Results

from .assets import asset
from .report_data import report_data

# Joined in this order, they are the page's one script.
_SCRIPTS = (
    *("data", "elements", "table", "search", "filters", "download"),
    *("chart", "overview", "lists", "timeline", "conversation", "main"),
)


def write_report(results: Results, path: Path, title: str, customer: str | None = None) -> None:
    path.write_text(report_page(results, title, customer), encoding="utf-8")


def report_page(results: Results, title: str, customer: str | None = None, *, opens_at_end: bool = False) -> str:
    """A report of one conversation opens on it: at its first turn, or with `opens_at_end` at its last."""
    content = {"title": title, "opensAtEnd": opens_at_end, **report_data(results, customer)}
    # With no "<" in it, no message can close the element that holds the data.
    data = json.dumps(content, ensure_ascii=False, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    script = "\n".join(['"use strict";', *(asset(f"report/{name}.js") for name in _SCRIPTS)])
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = Template(asset("report/page.html"))
    html = page.substitute(style=asset("report/style.css"), script=script, script_hash=script_hash, data=data)
    return html.encode(errors="backslashreplace").decode()
