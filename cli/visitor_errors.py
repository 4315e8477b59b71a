"""Shows a visitor of the demo what was wrong with their input."""

import html
from collections.abc import Iterator
from contextlib import contextmanager

import gradio as gr

from compm import InputError


@contextmanager
def shown_to_visitor(hide: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # Gradio shows the message as HTML, and it may quote the visitor's file.
        raise gr.Error(html.escape(str(error).replace(hide, "")), print_exception=False) from None
