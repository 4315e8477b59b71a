"""The part of `speed.py` that measures cost against the length of a two-speaker conversation."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from machine import seconds
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter
from speed_sides import PLAIN, Sides

from compm import Conversation, Turn

LENGTHS = (5, 10, 25, 50, 100)
CONVERSATIONS = 2


def report_lengths(sides: Sides, conversations: Sequence[Conversation], plot: Path | None) -> None:
    texts = [turn.text for conversation in conversations for turn in conversation.turns]
    costs: dict[str, dict[int, float]] = defaultdict(lambda: dict.fromkeys(LENGTHS, 0.0))
    for start in (number * len(texts) // CONVERSATIONS for number in range(CONVERSATIONS)):
        turns = tuple(Turn("AB"[index % 2], texts[(start + index) % len(texts)]) for index in range(max(LENGTHS)))
        # The plain loop keeps nothing between turns, so one run times every prefix.
        sides.plain_turn(turns[:3])
        plain = [seconds(sides.plain_turn, turns[: end + 1]) for end in range(len(turns))]
        for length in LENGTHS:
            costs[PLAIN][length] += sum(plain[:length]) / CONVERSATIONS
        for name in sides.ours():
            sides.pipeline(name)(Conversation(turns[:3]))
            for length in LENGTHS:
                costs[name][length] += seconds(sides.pipeline(name), Conversation(turns[:length])) / CONVERSATIONS

    longest = max(LENGTHS)
    print(f"\n| Seconds a conversation | {' | '.join(map(str, LENGTHS))} turns | Against the plain loop at {longest} |")
    print("|---" * (len(LENGTHS) + 2) + "|")
    for name, cost in costs.items():
        cells = " | ".join(f"{time:.2f}" for time in cost.values())
        print(f"| {name} | {cells} | {costs[PLAIN][longest] / cost[longest]:.1f} |")
    if plot is not None:
        _save_plot(costs, plot)


def _save_plot(costs: dict[str, dict[int, float]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (name, cost), marker in zip(costs.items(), "osD^v", strict=False):
        axes.loglog(LENGTHS, list(cost.values()), marker=marker, label=name)
    axes.set(xlabel="Turns in a two-speaker conversation", ylabel="Seconds to label it", xticks=LENGTHS)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)
