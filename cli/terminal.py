"""Tables for a person at a terminal."""

import io
import re
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from compm.analysis.arcs import UNHAPPY
from compm.analysis.summaries import COUNTS, MEASURES, Summary
from compm.data.results import Results
from compm.data.tables.table import counted
from compm.data.writing import Sheet, write_csv
from compm.evaluation.reply_evaluation import GROUPS
from compm.evaluation.reply_scores import REPLY_SCORE_NAMES, shown_score
from compm.evaluation.scores import METRIC_NAMES, percent

from .emotions import colours_of

SHOWN_ROWS = 50

_NUMBER_FORMATS = dict.fromkeys(MEASURES, ".2f") | {"change": "+.2f", "unhappy_share": ".0%"}
_NUMBER_FORMATS |= dict.fromkeys(COUNTS, ",")
_WIDEST_CELL = 24


def print_csv(sheet: Sheet) -> None:
    """For a pipe: UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
    write_csv(sheet, sys.stdout)


def print_summary(summary: Summary) -> None:
    """The first rows, and as many columns as there is room for."""
    console = Console(highlight=False)
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    shown, left_out, room = [], [], console.width + 2
    for name, cells in zip(summary.header, summary.columns, strict=True):
        style = _NUMBER_FORMATS.get(name)
        texts = [plain("" if cell is None else _formatted(cell, style)) for cell in cells[:SHOWN_ROWS]]
        width = 2 + min(_WIDEST_CELL, max(text.cell_len for text in (plain(name), *texts)))
        if width > room:
            left_out.append(name)
            continue
        room -= width
        table.add_column(plain(name), justify="right" if style else "left", max_width=_WIDEST_CELL, overflow="fold")
        shown.append(texts)
    for row in zip(*shown, strict=True):
        table.add_row(*row)
    console.print(table)
    unhappy = f" Unhappy is an end of {UNHAPPY} or more." * ("unhappy" in summary.header)
    console.print(f"Negativity runs from 0 to 1.{unhappy}", style="dim")
    if (hidden := len(summary.columns[0]) - SHOWN_ROWS) > 0:
        left_out.insert(0, counted(hidden, "more row"))
    if left_out:
        console.print(plain(f"--output also gives: {', '.join(left_out)}", "dim"))


def _formatted(cell: Any, style: str | None) -> str:
    return str(cell) if style is None else format(cell, style).replace("-0.00", "+0.00")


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
    certainty = f"on {report['turns']:,} turns (95% interval {_percents(report['interval'])})"
    console.print(f"[bold]{METRIC_NAMES[metric]}: {percent(report[metric])}[/] {certainty}")

    classes = number_table("Emotion", "Precision", "Recall", "F1", "95% interval", "Turns")
    for (label, scores), colour in zip(report["per_class"].items(), colours_of(list(report["per_class"])), strict=True):
        shares = (percent(scores[name]) for name in ("precision", "recall", "f1"))
        classes.add_row(plain(label, colour), *shares, _percents(scores["interval"]), f"{scores['support']:,}")
    console.print(classes)

    parts = (report["emotion_shift"], report["no_emotion_shift"])
    overall = number_table("", "All turns", "95% interval", "Emotion shifts", "No shift")
    for name, title in METRIC_NAMES.items():
        if name in report:
            scores = (percent(part[name]) for part in parts)
            overall.add_row(title, percent(report[name]), _percents(report["intervals"][name]), *scores)
    overall.add_row("Turns", f"{report['turns']:,}", "", *(f"{part['turns']:,}" for part in parts))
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
    table = number_table("", *parts)
    for name, title in REPLY_SCORE_NAMES.items():
        if name in report:
            table.add_row(title, *(_reply_score(name, part) for part in parts.values()))
    table.add_row("Replies", *(f"{part['replies']:,}" for part in parts.values()))
    console.print(table)
    if report["intervals"]:
        console.print("In brackets are 95% intervals, from a bootstrap over conversations.")
    if report["shuffle"]:
        console.print(f"The {report['shuffle']} were shuffled.")
    console.print("Perplexity is per token of the model's tokenizer, the end token included.")
    if "candidates" in report:
        console.print(
            "Hits@1 is among {fewest} candidates, sampled for {sampled_for:,} replies.".format(**report["candidates"])
        )
    for name, scorer in report["scorers"].items():
        console.print(plain(f"{name}: {scorer}", "dim"))


def _reply_score(name: str, report: dict[str, Any]) -> str:
    bounds = " to ".join(shown_score(name, bound) for bound in report["intervals"].get(name, ()))
    return shown_score(name, report[name]) + (f"\n({bounds})" if bounds else "")


def _percents(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else " to ".join(map(percent, interval))


def number_table(first: str, *others: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in others), box=box.SIMPLE_HEAD)


def plain(text: str, style: str = "") -> Text:
    """Text for the terminal, in which neither rich's markup nor escape codes take effect."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", " ", text), style=style)
