"""The demo's form for a file, with boxes that show and change how it is read."""

import os
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from compm import ConversationEmotionPipeline, InputError
from compm.analysis.customers import column_values, find_customers
from compm.data.options import ReadOptions
from compm.data.reading import group_table, read_table
from compm.data.results import Results
from compm.data.tables.columns import NO_COLUMN
from compm.data.tables.table import ChatTable, Table
from compm.data.times import DATE_ORDERS

from .demo_results import labelled, problem_html, result_box, result_html
from .visitor_errors import BOXES

AUTOMATIC = "(automatic)"
KEPT_SECONDS = 3600
# Only a column with this few values is offered for telling the customer.
MAX_ROLES = 12

_TYPED = ("sheet", "encoding")


@dataclass
class Upload:
    """A visitor's file, which is kept in memory so that it can be read again.

    Attributes:
        chosen: What the visitor has put in the boxes, by the names in `BOXES`.
        boxes: What each box shows, whether chosen or found.
        header: The file's columns, once it could be read so far.
        results: The results of reading it as `chosen` says, if it could be.
    """

    name: str
    content: bytes
    chosen: dict[str, str] = field(default_factory=dict)
    boxes: dict[str, str] = field(default_factory=dict)
    header: list[str] = field(default_factory=list)
    results: Results | None = None
    model_note: str = ""


def add_upload_form(classify: ConversationEmotionPipeline) -> None:
    def show(upload: Upload) -> list[Any]:
        problem = ""
        try:
            shown = _result(upload, classify)
        except InputError as error:
            problem, shown = str(error), problem_html(error)
        updates = {name: _box_update(name, upload, problem) for name in BOXES}
        upload.boxes = {name: update["value"] for name, update in updates.items()}
        return [upload, shown, *updates.values()]

    def receive(location: str) -> list[Any]:
        path = Path(location)
        upload = Upload(path.name, path.read_bytes())
        path.unlink()  # or Gradio would serve it to anyone who has its address
        return show(upload)

    def choose(name: str, upload: Upload | None, value: str) -> list[Any]:
        if upload is None:
            return [None, problem_html(InputError("upload the file again")), *[gr.skip()] * len(BOXES)]
        if value == upload.boxes[name]:  # a drop-down also reports an input when it is merely left
            return [gr.skip()] * len(outputs)
        upload.chosen.pop(name, None)
        if value.strip() not in ("", AUTOMATIC):
            upload.chosen[name] = value
        if name != "customer":
            upload.results = None
        return show(upload)

    kept = gr.State(time_to_live=KEPT_SECONDS)
    with gr.Column(elem_id="upload"):
        button = gr.UploadButton("Upload a chat export, table or transcript", variant="primary", size="md")
        with gr.Column(elem_id="boxes", min_width=0):
            boxes = {name: _box(name) for name in BOXES}
        result = result_box()
    outputs = [kept, result, *boxes.values()]
    settings: dict[str, Any] = {"show_progress_on": result, "api_visibility": "private"}
    button.upload(receive, button, outputs, **settings)
    for name, box in boxes.items():
        event = box.submit if name in _TYPED else box.input  # `select` ignores a choice made by key
        event(
            partial(choose, name), [kept, box], outputs, concurrency_id="choose", trigger_mode="always_last", **settings
        )


def _result(upload: Upload, classify: ConversationEmotionPipeline) -> str:
    reading = dict(upload.chosen)
    customer = reading.pop("customer", None)
    if upload.results is None:
        options = ReadOptions(**reading)
        table = _table(upload, options)
        upload.header = table.header
        chats = group_table(upload.name, table, options, linked=classify.model.config.reads_reply_links)
        upload.results, upload.model_note = labelled(classify, chats)
    return result_html(upload.results, upload.name, customer, upload.results.chats.summary, upload.model_note)


def _table(upload: Upload, options: ReadOptions) -> Table:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, upload.name)
        path.write_bytes(upload.content)
        try:
            return read_table(path, options)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}{os.sep}", "")) from None


def _box(name: str) -> Any:
    if name in _TYPED:
        return gr.Textbox(label=BOXES[name], placeholder="Type it and press Enter", max_lines=1, visible=False)
    return gr.Dropdown(label=BOXES[name], filterable=False, visible=False, min_width=140)


def _box_update(name: str, upload: Upload, problem: str) -> dict[str, Any]:
    """The columns' boxes show what was read. The others appear when they are needed."""
    chosen, chats = upload.chosen.get(name), upload.results and upload.results.chats
    needed = chosen is not None or f"--{name}" in problem
    if name in _TYPED:
        return gr.update(value=chosen or "", visible=needed)
    if name == "date_order":
        choices, used = list(DATE_ORDERS), None
    elif name == "customer":
        choices, used = (
            [NO_COLUMN, *(_roles(chats) if chats else ())],
            chats and (find_customers(chats).rule or NO_COLUMN),
        )
        needed |= chats is not None
    else:
        choices = [*([] if name == "text_column" else [NO_COLUMN]), *filter(None, upload.header)]
        used = chats and _column_used(chats, name.removesuffix("_column"))
        needed |= bool(upload.header)
    value = chosen or (used if used in choices else AUTOMATIC)
    return gr.update(choices=list(dict.fromkeys([AUTOMATIC, *choices, value])), value=value, visible=needed)


def _column_used(chats: ChatTable, role: str) -> str:
    position = (chats.ordered_by and chats.ordered_by.position) if role == "time" else vars(chats.columns)[role]
    return NO_COLUMN if position is None else chats.table.header[position]


def _roles(chats: ChatTable) -> list[str]:
    """Each `COLUMN=VALUE` that could tell the customer's turns from the others of a conversation."""
    found = []
    for column, name in enumerate(chats.table.header):
        cells = column_values(chats, column)
        differs = any(len({cells[row] for row in rows}) > 1 for rows in chats.rows_of)
        if column != chats.columns.text and differs and len(set(cells)) <= MAX_ROLES:
            found += [f"{name}={value}" for value in sorted(set(cells)) if value]
    return found
