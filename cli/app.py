"""The Gradio demo. A visitor's conversation lives only in that visitor's tab, and a file only in their session."""

from typing import Any

import gradio as gr

from compm.models.base.configuration_base import EMOTION
from compm.pretrained.by_language import BundledByLanguage

from .assets import asset
from .chat_app import add_chat
from .demo_results import MODEL_NOTE
from .emotion_app import add_emotions

MAX_UPLOAD = "20mb"
MAX_SESSIONS = 200  # each may hold an upload


def build_app(pipeline: Any = None) -> gr.Blocks:
    """The demo of a pipeline, by default of the bundled emotion models."""
    pipeline = BundledByLanguage(MODEL_NOTE.set) if pipeline is None else pipeline
    with gr.Blocks(title="compm", analytics_enabled=False, fill_width=True) as app:
        (add_emotions if pipeline.conversation_task == EMOTION else add_chat)(pipeline)
    return app


def launch_settings() -> dict[str, Any]:
    """The arguments of `launch`. System fonts keep the page from asking any other host for anything."""
    return {
        "max_file_size": MAX_UPLOAD,
        "state_session_capacity": MAX_SESSIONS,
        "enable_monitoring": False,
        "footer_links": [],
        "theme": gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        "css": asset("demo_page/style.css"),
    }
