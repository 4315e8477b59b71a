"""What `compm review` and `compm train` gain, with EmotionPush's validation labels standing in for a user's.

EMOTIONPUSH is the folder of its JSON files. Its licence is for scoring only, so the trained model is deleted.
"""

import argparse
import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import openpyxl
from real_chat_sets import read_emotionpush

from compm import Conversation
from compm_cli.main import main as compm

METRIC = "micro_f1_without_neutral"


def write_chats(path: Path, chats: list[Conversation], *, labelled: bool) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["conversation", "speaker", "text", "emotion"][: 3 + labelled])
        for number, chat in enumerate(chats):
            writer.writerows([number, turn.speaker, turn.text, turn.label][: 3 + labelled] for turn in chat.turns)


def fill_in(path: Path, chats: list[Conversation]) -> None:
    """A turn on which the votes found no majority stays blank, as one that a user could not decide."""
    book = openpyxl.load_workbook(path)
    header, *rows = book["to check"].iter_rows()
    for row in rows:
        cells: dict[Any, Any] = {name.value: cell for name, cell in zip(header, row, strict=True)}
        if cells["picked"].value:
            turns = chats[int(cells["conversation"].value.partition(",")[0])].without_blank_turns().turns
            cells["emotion"].value = turns[cells["turn"].value - 1].label
    book.save(path)


def scores(file: Path, model: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        compm(["evaluate", str(file), "--model", model, "--json"])
    report = json.loads(printed.getvalue())
    shares = (f"{100 * report[name]:.1f}" for name in (METRIC, "weighted_f1", "accuracy"))
    return " | ".join((f"{report['turns']:,}", *shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="EMOTIONPUSH")
    parser.add_argument("--model", default="default")
    parser.add_argument("--count", default="200")
    arguments, training_flags = parser.parse_known_args()
    own, held_out = (read_emotionpush(arguments.folder / f"emotionpush.{part}.json") for part in ("dev", "test"))
    with tempfile.TemporaryDirectory() as folder:
        chats, test, sheet, run = (Path(folder, name) for name in ("chats.csv", "test.csv", "to_check.xlsx", "run"))
        write_chats(chats, own, labelled=False)
        write_chats(test, held_out, labelled=True)
        start = ["--model", arguments.model]
        compm(["review", str(chats), *start, "--count", arguments.count, "--output", str(sheet)])
        fill_in(sheet, own)
        learning = ["--train_file", str(sheet), "--lora_rank", "16", "--output_dir", str(run)]
        compm(["train", *start, *learning, *training_flags])
        print("| | Turns | Micro F1 without neutral | Weighted F1 | Accuracy |\n|---|---|---|---|---|")
        for title, file in (("The sheet's random turns", sheet), ("The test file", test)):
            for when, model in (("before", arguments.model), ("after", str(run))):
                print(f"| {title}, {when} | {scores(file, model)} |", flush=True)


if __name__ == "__main__":
    main()
