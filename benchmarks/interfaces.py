"""Times one model through each way in, on a small and a large input, so that a slow one stands out.

The commands run in this process, so their times hold the loading of the model but not Python's imports.
"""

import argparse
import contextlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from machine import describe_machine, seconds

import compm
from compm.data.reading import read_chats
from compm.data.writing import WRITERS
from compm_cli.main import main as run_command


def as_frame(chats: Sequence[compm.Conversation], labels: list[str], rows: int) -> pd.DataFrame:
    """The conversations, repeated to fill `rows`, with arbitrary labels for `evaluate`."""
    turns = ((number, turn) for number, chat in enumerate(cycle(chats)) for turn in chat.turns)
    cells = [(number, turn.speaker, f"{turn.text} {number}") for number, turn in islice(turns, rows)]
    frame = pd.DataFrame(cells, columns=["chat_id", "speaker", "text"])
    return frame.assign(label=list(islice(cycle(labels), rows)))


def ways_in(classify: Any, flags: list[str], frame: pd.DataFrame, folder: Path) -> dict[str, Callable[[], Any]]:
    source = folder / "chats.csv"
    frame.to_csv(source, index=False)
    chats = read_chats(source).conversations

    def command(name: str, *more: Any) -> None:
        with open(os.devnull, "w") as quiet, contextlib.redirect_stdout(quiet), contextlib.redirect_stderr(quiet):
            run_command([name, str(source), *flags, *map(str, more)])

    def follow() -> None:
        for start in range(0, len(chats), 64):
            streams = [(classify.stream(), chat.turns) for chat in chats[start : start + 64]]
            for n in range(max(len(turns) for _, turns in streams)):
                classify.add_many((live, turns[n].speaker, turns[n].text) for live, turns in streams if n < len(turns))

    return {
        "The pipeline": partial(classify, chats),
        "`add_many`, 64 streams at a time": follow,
        "`compm.label`": partial(compm.label, frame, classify),
        **{
            f"`compm predict` to {suffix}": partial(command, "predict", "--output", folder / f"labelled{suffix}")
            for suffix in (*WRITERS, ".html")
        },
        "`compm summarize`": partial(command, "summarize"),
        "`compm evaluate`": partial(command, "evaluate"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="where the messages come from, such as DailyDialog's dialogues.txt")
    parser.add_argument("--model", default="small")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--rows", type=int, nargs="+", default=[20, 10_000])
    arguments = parser.parse_args()
    chats = read_chats(arguments.file).conversations
    classify = compm.emotion_pipeline(arguments.model, precision=arguments.precision, device="cpu")
    flags = ["--model", arguments.model, "--precision", arguments.precision, "--device", "cpu"]
    spent: dict[str, list[float]] = {}
    with TemporaryDirectory() as folder:
        for work in ways_in(classify, flags, as_frame(chats, classify.labels, 20), Path(folder)).values():
            work()  # imports what it needs
        for rows in arguments.rows:
            for title, work in ways_in(classify, flags, as_frame(chats, classify.labels, rows), Path(folder)).items():
                spent.setdefault(title, []).append(seconds(work))
    print(f"{describe_machine()}\n| Seconds | {' | '.join(f'{rows:,} turns' for rows in arguments.rows)} |")
    for title, times in spent.items():
        print(f"| {title} | {' | '.join(f'{time:.2f}' for time in times)} |")


if __name__ == "__main__":
    main()
