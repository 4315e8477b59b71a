"""Tables for a person at a terminal."""

import re
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from compm.data.results import Results
from compm.evaluation.reply_evaluation import GROUPS
from compm.evaluation.reply_scores import REPLY_SCORE_NAMES, shown_score
from compm.evaluation.scores import METRIC_NAMES, percent

from .emotions import colours_of


def print_transcripts(results: Results) -> None:
    console = Console()
    colours = colours_of(results.labels)
    for conversation, rows in zip(results.chats.conversations, results.chats.rows_of, strict=True):
        table = Table(
            Column("Speaker", max_width=20, overflow="fold"),
            Column("Text", overflow="fold"),
            Column("Emotion", no_wrap=True),
            Column("Confidence", justify="right", no_wrap=True),
            title=conversation.id and plain(f"Conversation {conversation.id}", "bold"),
            title_justify="left",
            box=box.SIMPLE_HEAD,
        )
        for turn, row in zip(conversation.turns, rows, strict=True):
            cells = [plain(turn.speaker), plain(turn.text)]
            if (prediction := results.prediction(row)) is not None:
                label, confidence = prediction
                cells += [plain(results.labels[label], f"bold {colours[label]}"), Text(f"{confidence:.0%}")]
            table.add_row(*cells)
        console.print(table)


def print_scores(report: dict[str, Any]) -> None:
    console = Console(highlight=False)
    metric = report["metric"]
    console.print(f"[bold]{METRIC_NAMES[metric]}: {percent(report[metric])}[/] on {report['turns']:,} turns")

    classes = _number_table("Emotion", "Precision", "Recall", "F1", "Turns")
    for (label, scores), colour in zip(report["per_class"].items(), colours_of(list(report["per_class"])), strict=True):
        shares = (percent(scores[name]) for name in ("precision", "recall", "f1"))
        classes.add_row(plain(label, colour), *shares, f"{scores['support']:,}")
    console.print(classes)

    parts = (report, report["emotion_shift"], report["no_emotion_shift"])
    overall = _number_table("", "All turns", "Emotion shifts", "No shift")
    for name, title in METRIC_NAMES.items():
        if name in report:
            overall.add_row(title, *(percent(part[name]) for part in parts))
    overall.add_row("Turns", *(f"{part['turns']:,}" for part in parts))
    console.print(overall)
    if (confusable := report["confusable"])["turns"]:
        labels, score = ", ".join(confusable["labels"]), percent(confusable["weighted_f1"])
        console.print(plain(f"Weighted F1 of the confusable labels ({labels}): {score}"))
    console.print(
        "Calibration error: {error_after:.3f} (before the temperature of {temperature:.2f}: {error_before:.3f})".format(
            **report["calibration"]
        )
    )


def print_reply_scores(report: dict[str, Any]) -> None:
    console = Console(highlight=False)
    parts = {"All replies": report} | {title: report[group] for group, title in GROUPS.items() if group in report}
    table = _number_table("", *parts)
    for name, title in REPLY_SCORE_NAMES.items():
        if name in report:
            table.add_row(title, *(shown_score(name, part[name]) for part in parts.values()))
    table.add_row("Replies", *(f"{part['replies']:,}" for part in parts.values()))
    console.print(table)
    if report["shuffle"]:
        console.print(f"The {report['shuffle']} were shuffled.")
    console.print("Perplexity is per token of the model's tokenizer, the end token included.")
    if "candidates" in report:
        console.print(
            "Hits@1 is among {fewest} candidates, sampled for {sampled_for:,} replies.".format(**report["candidates"])
        )
    for name, scorer in report["scorers"].items():
        console.print(plain(f"{name}: {scorer}", "dim"))


def _number_table(first: str, *others: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in others), box=box.SIMPLE_HEAD)


def plain(text: str, style: str = "") -> Text:
    """Text for the terminal, in which neither rich's markup nor escape codes take effect."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text), style=style)
