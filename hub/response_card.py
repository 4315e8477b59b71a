"""A reply model's part of its card."""

from collections.abc import Mapping
from typing import Any

from ..evaluation.reply_scores import REPLY_SCORE_NAMES, shown_score
from ..models.base.configuration_base import RESPONSE_TASK
from ..pipelines.pipeline_response import ConversationResponsePipeline
from .card_parts import CardParts, markdown_text

# Each transcript with the replies that the model chooses from.
WIDGET_EXAMPLES = {
    "Ana: Hi! Do you have any pets?": ["Yes, I have two dogs.", "It is raining here."],
    "Ana: My laptop won't start.\nBen: Since when?\nAna: Since today.": ["Is it plugged in?", "I love pizza."],
}
PERSONA = ["I have two dogs."]

_HEADLINES = ("perplexity", "hits_at_1", "f1", "bleu_1", "rouge_l")


def response_parts(respond: ConversationResponsePipeline, scores: Mapping[str, Any]) -> CardParts:
    """A reply model's parts. Its examples rank fixed sentences, as a written reply could quote the training text."""
    config = respond.model.config
    persona = PERSONA if config.reads_persona else None
    transcript, candidates = next(iter(WIDGET_EXAMPLES.items()))
    ranking = respond(transcript, candidates=candidates, persona=persona)["ranking"]
    told = f", persona={PERSONA}".replace("'", '"') if persona else ""
    reports = list(scores.values())
    names = [name for name in REPLY_SCORE_NAMES if reports and name in reports[0]]
    return CardParts(
        pipeline_tag="text-generation",
        task_name="Response generation",
        tags=[RESPONSE_TASK],
        summary=f"Writes the next turn of a conversation{' in a persona' if persona else ''}, or picks it from "
        "candidates.\nIt reads only the turns before the reply. What it writes can be wrong or rude, and can "
        "repeat its training text.",
        variable="respond",
        usage='chat = [{"speaker": "Ana", "text": "Hi! Do you have any pets?"}]\n'
        f'print(respond(chat{told})["text"])\n'
        + f"candidates = {candidates}\n".replace("'", '"')
        + f'print(respond(chat{told}, candidates=candidates)["text"])',
        example="\n".join(
            [
                "| Candidate | Score |",
                "|---|---|",
                *(f"| {markdown_text(r['text'])} | {r['score']:.2f} |" for r in ranking),
            ]
        ),
        widget=[
            {"text": text, "example_title": "Picked from two replies", "output": {"text": best["text"]}}
            for text, options in WIDGET_EXAMPLES.items()
            for best in [respond(text, candidates=options)]
        ],
        headline_metrics={name: REPLY_SCORE_NAMES[name] for name in names if name in _HEADLINES},
        score_notes=_score_notes(reports) if reports else "",
        score_rows=[
            ["Replies scored", *(f"{report['replies']:,} of {report['available_replies']:,}" for report in reports)],
            *([REPLY_SCORE_NAMES[name], *(shown_score(name, report[name]) for report in reports)] for name in names),
        ],
    )


def _score_notes(reports: list[Any]) -> str:
    notes = ["Perplexity is per token of the model's own tokenizer, the end token included."]
    if "candidates" in reports[0]:
        fewest = min(report["candidates"]["fewest"] for report in reports)
        sampled = any(report["candidates"]["sampled_for"] for report in reports)
        notes.append(f"Hits@1 is among {fewest} candidates{', sampled from the same split' if sampled else ''}.")
    scorers = "; ".join(f"{name}: {scorer}" for name, scorer in reports[0]["scorers"].items())
    return "\n".join([*notes, f"The other scores are times 100 ({markdown_text(scorers)})."])
