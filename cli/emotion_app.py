"""The demo of an emotion model."""

from typing import Any

import gradio as gr

from compm import ColumnNames, ConversationEmotionPipeline, InputError
from compm.data.conversation import as_conversation
from compm.data.tables.chat_table import ChatTable, Table, group_turns

from .demo_results import labelled, problem_html, report_frame, result_box, result_html
from .html_report import report_page
from .live_form import Turns, add_live_form, return_to_form
from .upload_form import add_upload_form

EXAMPLE = """Ana: It broke again. I can't believe this!
Ben: Oh no, I'm so sorry.
Ben: I've ordered you a new one. It comes today.
Ana: Wait, today?
Ana: That's wonderful, thank you!"""

_TITLE = "this conversation"
_LIVE = "emotions"
_SPEAKER_BOX = '<label class="speaker">Speaker <input name="speaker" value="Ana" autocomplete="off"></label>'


def add_emotions(classify: ConversationEmotionPipeline) -> None:
    def label_transcript(transcript: str) -> str:
        try:
            rows = [(turn.speaker, turn.written) for turn in as_conversation(transcript).turns]
            results, model_note = labelled(classify, _one_chat(rows))
        except InputError as error:
            return problem_html(error)
        return result_html(results, _TITLE, None, model_note)

    def label_turns(request: dict[str, Any]) -> tuple[Turns, str]:
        turns = request["turns"]
        results, _ = labelled(classify, _one_chat([(turn["speaker"], turn["text"]) for turn in turns]))
        return turns, report_frame(report_page(results, _TITLE, opens_at_end=True))

    gr.Markdown("## The emotion of every turn")
    with gr.Tabs() as tabs:
        with gr.Tab("Paste"), gr.Row():
            with gr.Column(scale=1):
                transcript = gr.Textbox(EXAMPLE, lines=8, label="Transcript", info="One 'Speaker: text' a line")
                label = gr.Button("Label", variant="primary")
            with gr.Column(scale=2):
                result = result_box()
        with gr.Tab("Upload"):
            add_upload_form(classify)
        with gr.Tab("Turn by turn", id=_LIVE):
            add_live_form(_LIVE, _SPEAKER_BOX, "Add", label_turns)
    label.click(label_transcript, transcript, result, api_visibility="private")
    return_to_form(_LIVE, tabs)


def _one_chat(rows: list[Any]) -> ChatTable:
    if not rows:
        raise InputError("there is no message yet")
    return group_turns(Table(["speaker", "text"], rows), ColumnNames())
