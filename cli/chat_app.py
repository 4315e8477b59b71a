"""The demo of a reply model."""

import html
from typing import Any

import gradio as gr

from compm import ConversationResponsePipeline, InputError
from compm.data.exchanges import ASSISTANT

from .demo_results import MODEL_LOCK
from .live_form import Turns, add_live_form

# Visitors share one machine.
MAX_TURNS = 1000
MAX_CHARACTERS = 10_000

PERSONA = "I have two dogs.\nI work as a nurse.\nI love hiking in the mountains."
_PERSONA_BOX = f'<label>Persona, a sentence a line <textarea name="persona" rows="3">{PERSONA}</textarea></label>'


def add_chat(respond: ConversationResponsePipeline) -> None:
    def reply_and_show(request: dict[str, Any]) -> tuple[Turns, str]:
        turns, persona = request["turns"], request.get("persona")
        if len(turns) > MAX_TURNS or max(len(persona or ""), *(len(turn["text"]) for turn in turns)) > MAX_CHARACTERS:
            raise InputError(f"the demo takes {MAX_TURNS:,} turns of {MAX_CHARACTERS:,} characters")
        roles = [turn.get("role", "user") for turn in turns]
        if roles[-1] != ASSISTANT:
            chat = [{"role": role, "content": turn["text"]} for role, turn in zip(roles, turns, strict=True)]
            with MODEL_LOCK:
                reply = respond(chat, speaker=ASSISTANT, persona=persona)
            turns = [*turns, {"role": ASSISTANT, "text": reply["text"]}]
        return turns, "".join(map(_bubble, turns))

    gr.Markdown("## Chat")
    add_live_form("chat", _PERSONA_BOX if respond.model.config.reads_persona else "", "Send", reply_and_show)


def _bubble(turn: dict[str, str]) -> str:
    return f'<p class="{"reply" if "role" in turn else "user"}" dir="auto">{html.escape(turn["text"])}</p>'
