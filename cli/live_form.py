"""The demo's form for a conversation that is typed a message at a time."""

from collections.abc import Callable
from string import Template
from typing import Any

import gradio as gr

from compm import InputError

from .assets import asset
from .visitor_errors import for_visitor

Turns = list[dict[str, str]]


def add_live_form(name: str, fields: str, action: str, show: Callable[[dict[str, Any]], tuple[Turns, str]]) -> gr.HTML:
    """The form keeps the conversation in the visitor's tab. Its `resume` event says that it has found one there.

    Args:
        name: What the tab keeps the conversation under.
        fields: The HTML of the boxes before the message.
        action: The button's text.
        show: Given the `turns` and the boxes' values by name, gives the turns from now on and the HTML that shows them.
    """

    def answer(request: dict[str, Any]) -> dict[str, Any]:
        try:
            turns, view = show(request)
        except InputError as error:
            return {"problem": for_visitor(error)}
        return {"turns": turns, "view": view}

    return gr.HTML(
        html_template=Template(asset("demo_page/live.html")).substitute(fields=fields, action=action),
        js_on_load=asset("demo_page/live.js"),
        apply_default_css=False,
        server_functions=[answer],
        storage_key=f"compm-{name}",
    )
