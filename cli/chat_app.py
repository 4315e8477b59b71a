"""The demo of a reply model."""

import html
from typing import Any

import gradio as gr

from compm import ConversationResponsePipeline, InputError
from compm.data.exchanges import ASSISTANT

from .visitor_errors import shown_to_visitor

# Visitors share one machine.
MAX_TURNS = 1000
MAX_CHARACTERS = 10_000

PERSONA = "I have two dogs.\nI work as a nurse.\nI love hiking in the mountains."

Turns = list[Any]


def add_chat(respond: ConversationResponsePipeline) -> None:
    has_persona = respond.model.config.reads_persona

    def answer(turns: Turns, persona: str, text: str) -> tuple[Turns, Turns, str]:
        with shown_to_visitor():
            if not text.strip():
                raise InputError("type a message first")
            if len(turns) >= MAX_TURNS or max(len(text), len(persona)) > MAX_CHARACTERS:
                raise InputError(f"the demo takes {MAX_TURNS:,} turns of {MAX_CHARACTERS:,} characters")
            turns = [*turns, {"role": "user", "content": text}]
            reply = respond(turns, speaker=ASSISTANT, persona=persona if has_persona else None)
        turns.append({"role": ASSISTANT, "content": reply["text"]})
        # Even without Markdown, the component reads HTML.
        return turns, [{**turn, "content": html.escape(turn["content"])} for turn in turns], ""

    gr.Markdown("# Chat")
    history = gr.State([])
    with gr.Row():
        with gr.Column(scale=2):
            persona = gr.Textbox(PERSONA, lines=5, label="Persona", info="A sentence a line", visible=has_persona)
            message = gr.Textbox(label="Message", max_lines=1)
            send = gr.Button("Send", variant="primary")
            restart = gr.Button("Start again")
        with gr.Column(scale=3):
            shown = gr.Chatbot(label="Conversation", height="70vh", render_markdown=False, buttons=[])
    inputs, outputs = [history, persona, message], [history, shown, message]
    gr.on([send.click, message.submit], answer, inputs, outputs, api_visibility="private")
    gr.on([restart.click, shown.clear], lambda: ([], []), None, [history, shown], api_visibility="private")
