"""Labels a visitor's chats, and shows the result."""

import base64
import html
import io
import threading
from contextvars import ContextVar
from pathlib import PurePath

import gradio as gr

from compm import ConversationEmotionPipeline, InputError
from compm.data.results import Results
from compm.data.tables.table import ChatTable
from compm.data.writing import write_csv

from .html_report import report_page
from .visitor_errors import for_visitor

# Visitors share one machine, and take turns with the model.
MAX_MESSAGES = 10_000
MAX_CHARACTERS = 5_000_000
MODEL_LOCK = threading.Lock()

# Which bundled models were chosen for the request in hand.
MODEL_NOTE = ContextVar("model_note", default="")

# On a phone the result stands below the form, out of sight.
_COME_INTO_SIGHT = 'watch("value", () => element.scrollIntoView({ block: "nearest" }));'


def labelled(classify: ConversationEmotionPipeline, chats: ChatTable) -> tuple[Results, str]:
    """The results, and any note on the choice of model."""
    characters = sum(len(turn.text) for chat in chats.conversations for turn in chat.turns)
    if len(chats.table.rows) > MAX_MESSAGES or characters > MAX_CHARACTERS:
        raise InputError(f"the demo takes up to {MAX_MESSAGES:,} messages and {MAX_CHARACTERS:,} characters")
    with MODEL_LOCK:
        return Results(chats, classify.labels, classify.logits(chats.conversations)), MODEL_NOTE.get()


def result_box() -> gr.HTML:
    return gr.HTML(apply_default_css=False, js_on_load=_COME_INTO_SIGHT)


def report_frame(page: str) -> str:
    return f'<iframe title="Emotions" sandbox="allow-scripts allow-downloads" srcdoc="{html.escape(page)}"></iframe>'


def result_html(results: Results, title: str, customer: str | None, *notes: str) -> str:
    """The report, below links that hold the files themselves, so that the server keeps none."""
    page, table, stem = report_page(results, title, customer), io.StringIO(), PurePath(title).stem
    write_csv(results, table)
    links = (
        _link("Download the labelled rows", f"{stem} labelled.csv", table.getvalue().encode("utf-8-sig", "replace")),
        _link("Download the report", f"{stem} report.html", page.encode()),
    )
    said = html.escape(". ".join(filter(None, notes)))
    return f'<div class="result"><p>{said}</p><div>{" ".join(links)}</div>{report_frame(page)}</div>'


def problem_html(error: InputError) -> str:
    return f'<p class="problem" role="alert">{html.escape(for_visitor(error))}</p>'


def _link(text: str, file_name: str, content: bytes) -> str:
    address = f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"
    return f'<a download="{html.escape(file_name)}" href="{address}">{text}</a>'
