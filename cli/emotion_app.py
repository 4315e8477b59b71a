"""The demo of an emotion model."""

import html
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr

from compm import ColumnNames, ConversationEmotionPipeline, InputError
from compm.data.conversation import as_conversation
from compm.data.reading import read_chats
from compm.data.results import Results
from compm.data.tables.chat_table import ChatTable, Table, group_turns

from .html_report import report_page
from .visitor_errors import shown_to_visitor

# Visitors share one machine.
MAX_MESSAGES = 10_000
MAX_CHARACTERS = 5_000_000

EXAMPLE = """Ana: It broke again. I can't believe this!
Ben: Oh no, I'm so sorry.
Ben: I've ordered you a new one. It comes today.
Ana: Wait, today?
Ana: That's wonderful, thank you!"""

Rows = list[Any]


def add_emotions(classify: ConversationEmotionPipeline) -> None:
    def report(chats: ChatTable, title: str) -> str:
        characters = sum(len(turn.text) for chat in chats.conversations for turn in chat.turns)
        if len(chats.table.rows) > MAX_MESSAGES or characters > MAX_CHARACTERS:
            raise InputError(
                f"the demo takes {MAX_MESSAGES:,} messages and {MAX_CHARACTERS:,} characters; use `compm predict`"
            )
        page = report_page(Results(chats, classify.labels, classify.logits(chats.conversations)), title)
        return f'<iframe title="Emotions" sandbox="allow-scripts" srcdoc="{html.escape(page)}"></iframe>'

    def report_rows(rows: Rows) -> str:
        if not rows:
            raise InputError("there is no message yet")
        return report(group_turns(Table(["speaker", "text"], rows), ColumnNames()), "this conversation")

    def label_transcript(transcript: str) -> str:
        with shown_to_visitor():
            return report_rows([(turn.speaker, turn.written) for turn in as_conversation(transcript).turns])

    def label_file(upload: str) -> str:
        path = Path(upload)
        try:
            with shown_to_visitor(hide=f"{path.parent}{os.sep}"):
                chats = read_chats(path, linked=classify.model.config.reads_reply_links)
                summary = replace(chats, source=path.name).summary
                return f"<p>{html.escape(summary)}</p>{report(chats, path.name)}"
        finally:
            path.unlink(missing_ok=True)  # or Gradio would serve it to anyone who has its address

    def add_turn(rows: Rows, speaker: str, text: str) -> tuple[Rows, str, str]:
        with shown_to_visitor():
            if not text.strip():
                raise InputError("type a message first")
            rows = [*rows, (speaker, text)]
            return rows, "", report_rows(rows)

    gr.Markdown("# The emotion of every turn")
    typed_rows = gr.State([])
    with gr.Row():
        with gr.Column(scale=2):
            with gr.Tab("Paste or upload"):
                transcript = gr.Textbox(EXAMPLE, lines=8, label="Transcript", info="One 'Speaker: text' a line")
                label = gr.Button("Label", variant="primary")
                upload = gr.UploadButton("Upload a chat export, table or transcript")
            with gr.Tab("Turn by turn"):
                speaker = gr.Dropdown(["Ana", "Ben"], label="Speaker", allow_custom_value=True)
                message = gr.Textbox(label="Message", max_lines=1)
                add = gr.Button("Add", variant="primary")
                restart = gr.Button("Start again")
        with gr.Column(scale=3):
            result = gr.HTML(padding=False)
    label.click(label_transcript, transcript, result, api_visibility="private")
    upload.upload(label_file, upload, result, api_visibility="private")
    gr.on(
        [add.click, message.submit],
        add_turn,
        [typed_rows, speaker, message],
        [typed_rows, message, result],
        api_visibility="private",
    )
    restart.click(lambda: ([], ""), None, [typed_rows, result], api_visibility="private")
