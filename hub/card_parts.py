"""What a task puts into a card."""

import re
from dataclasses import dataclass
from typing import Any


@dataclass
class CardParts:
    """The texts are Markdown.

    Attributes:
        variable: The pipeline's name in the snippet.
        usage: The snippet, after the pipeline is loaded.
        example: What the model gave for it.
        headline_metrics: The scores in the card's header, with their titles.
        score_rows: A title, then a cell per split.
    """

    pipeline_tag: str
    task_name: str
    tags: list[str]
    summary: str
    variable: str
    usage: str
    example: str
    widget: list[dict[str, Any]]
    headline_metrics: dict[str, str]
    score_notes: str
    score_rows: list[list[str]]


def markdown_text(text: str) -> str:
    """Escapes a label, file name or reply, so that it stays text in Markdown."""
    return re.sub(r"([\\`*\[\]<>|&])", r"\\\1", " ".join(text.split()))
