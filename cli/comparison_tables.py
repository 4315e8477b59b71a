"""What `compm compare` shows a person at a terminal."""

from statistics import stdev
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from compm.data.tables.table import counted
from compm.evaluation.scores import METRIC_NAMES, percent

from .terminal import number_table, plain

SHOWN_TURNS = 10
_LONGEST_TEXT = 120


def print_comparison(report: dict[str, Any]) -> None:
    console, seeds = Console(highlight=False), list(map(len, report["by_seed"]))
    for title, name, count in zip(("First", "Second"), report["models"], seeds, strict=True):
        console.print(plain(f"{title}: {name}" + f" (mean ± standard deviation of {count} seeds)" * (count > 1)))
    headline = f"{METRIC_NAMES[report['metric']]}, second minus first: {_signed(report['difference'])}"
    console.print(f"[bold]{headline}[/] on {report['turns']:,} turns (95% interval {_span(report['interval'])})")
    low, high = report["interval"]
    console.print(f"The {'second' if low > 0 else 'first'} is better." if low * high > 0 else "That may be noise.")
    if max(seeds) > 1:
        console.print(
            f"Intervals allow for other seeds. For these very runs it is {_span(report['interval_of_these_runs'])}."
        )

    table = number_table("", "First", "Second", "Difference", "95% interval")
    for name, title in METRIC_NAMES.items():
        if name in report["metrics"]:
            table.add_row(title, *_cells(report["metrics"][name]))
    classes = number_table("F1 of", "First", "Second", "Difference", "95% interval", "Turns")
    for label, own in report["per_class"].items():
        classes.add_row(plain(label), *_cells(own), f"{own['support']:,}")
    console.print(table, classes)
    _print_disagreements(console, report)


def _print_disagreements(console: Console, report: dict[str, Any]) -> None:
    if not (turns := report["disagreements"]):
        console.print("They agree on every turn.")
        return
    right = "the first is right on {first:,}, the second on {second:,} and neither on {neither:,}"
    console.print(
        f"They disagree on {counted(len(turns), 'turn')}: {right.format(**report['right_where_they_disagree'])}."
    )
    columns = (Column(name, overflow="fold") for name in ("Chat", "Turn", "Text", "Label", "First", "Second"))
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for turn in turns[:SHOWN_TURNS]:
        text = turn["text"][:_LONGEST_TEXT] + "..." * (len(turn["text"]) > _LONGEST_TEXT)
        answers = (f"{turn[side]} {turn[f'{side}_confidence']:.0%}" for side in ("first", "second"))
        table.add_row(*map(plain, (turn["conversation"], str(turn["turn"]), text, turn["label"], *answers)))
    console.print(table)
    if len(turns) > SHOWN_TURNS:
        console.print(f"These are the {SHOWN_TURNS} furthest apart; --output or --json gives all.", style="dim")


def _cells(own: dict[str, Any]) -> list[str]:
    scores = (
        percent(mean) + (f" ± {percent(stdev(each))}" if len(each) > 1 else "")
        for mean, each in zip(own["scores"], own["by_seed"], strict=True)
    )
    return [*scores, _signed(own["difference"]), _span(own["interval"])]


def _signed(fraction: float) -> str:
    return f"{100 * fraction:+.1f}"


def _span(interval: tuple[float, float]) -> str:
    return " to ".join(map(_signed, interval))
