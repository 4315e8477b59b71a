"""The demo's form for a conversation that is typed a message at a time."""

from collections.abc import Callable
from string import Template
from typing import Any

import gradio as gr

from compm import InputError

from .assets import asset
from .visitor_errors import for_visitor

Turns = list[dict[str, str]]

_STORAGE_KEY = "compm-{name}"
_HAS_TURNS = '() => Object.values(JSON.parse(sessionStorage.getItem("{key}"))?.conversation ?? []).flat().length > 0'


def add_live_form(name: str, fields: str, action: str, show: Callable[[dict[str, Any]], tuple[Turns, str]]) -> None:
    """The form keeps the conversation in the visitor's tab.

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

    gr.HTML(
        html_template=Template(asset("demo_page/live.html")).substitute(fields=fields, action=action),
        js_on_load=asset("demo_page/live.js"),
        apply_default_css=False,
        server_functions=[answer],
        storage_key=_STORAGE_KEY.format(name=name),
    )


def return_to_form(name: str, tabs: gr.Tabs) -> None:
    """On loading, selects the one of the tabs whose id is `name`, if the form of that name holds a conversation."""
    gr.on(
        fn=lambda has_turns: gr.Tabs(selected=name) if has_turns else gr.skip(),
        inputs=gr.Checkbox(visible=False),
        outputs=tabs,
        js=_HAS_TURNS.format(key=_STORAGE_KEY.format(name=name)),
        show_progress="hidden",
        api_visibility="private",
    )
