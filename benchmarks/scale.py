"""Time and peak memory of `compm predict` on large files and long conversations, and how fast it answers or refuses."""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from machine import describe_machine, peak_gigabytes

from compm import CoMPMForTurnClassification, CoMPMProcessor
from compm.data.conversation import MAX_TURN_CHARACTERS, MAX_TURNS
from compm.data.limits import MAX_FILE_BYTES, MAX_ROWS
from compm.data.reading import read_chats

COMMAND = str(Path(sys.executable).with_name("compm"))
# A child's peak memory starts at its parent's, so a small process in between does the measuring.
_MEASURE = (
    "import resource, subprocess, sys; code = subprocess.run(sys.argv[1:], capture_output=True).returncode; "
    "print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def measure(title: str, *arguments: object, status: int = 0) -> tuple[float, float]:
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", _MEASURE, COMMAND, *map(str, arguments)])
    seconds = time.perf_counter() - start
    code, peak = map(int, printed.split())
    if code != status:
        raise SystemExit(f"{title}: exit status {code}, not {status}")
    print(f"{title:<44}{seconds:8.2f} s{peak_gigabytes(peak):7.2f} GB", flush=True)
    return seconds, peak


def write(path: Path, rows: Iterable[tuple[object, ...]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows([("chat_id", "speaker", "text"), *rows])
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="where the messages come from, such as MELD's test_sent_emo.csv")
    parser.add_argument("--backbone", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--rows", type=int, default=26_000, help="the smaller file; the larger has ten times as many")
    arguments = parser.parse_args()
    chats = read_chats(arguments.file).conversations
    turns = [(number, turn) for number, chat in enumerate(chats) for turn in chat.turns]

    def row(index: int) -> tuple[str, str, str]:
        copy, position = divmod(index, len(turns))
        number, turn = turns[position]
        # The suffix makes every message distinct, as in a real file.
        return f"{copy}-{number}", turn.speaker, f"{turn.text} {copy}"

    print(f"{describe_machine()}\n{arguments.backbone}; each line is a whole process, start-up included")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = folder / "in.csv"
        model = CoMPMForTurnClassification.from_backbones(arguments.backbone, labels="abcdefg")
        model.save_pretrained(folder / "model")
        CoMPMProcessor.from_backbones(model.config).save_pretrained(folder / "model")
        predict = ("predict", source, "--model", folder / "model", "--output", folder / "out.csv", "--device", "cpu")

        def compare(title: str, rows: int, make: Callable[[int], tuple[object, ...]]) -> None:
            results = []
            for count in (rows, 10 * rows):
                write(source, map(make, range(count)))
                results.append(measure(title.format(count), *predict))
            (short, small), (long, large) = results
            print(f"ten times the input: {long / short:.2f} times the time, {large / small:.2f} times the memory")

        measure("--help", "--help")
        write(source, [row(0)])
        measure("1 row", *predict)
        compare("{:,} rows", arguments.rows, row)
        compare("{:,} turns by 200 speakers", 1000, lambda index: ("one", f"S{index * 7 % 200}", row(index)[2]))

        write(source, ((index // 10, "A", "Hi") for index in range(MAX_ROWS + 1)))
        measure("refusing too many rows", *predict, status=1)
        write(source, [("one", "A", "Hi")] * (MAX_TURNS + 1))
        measure("refusing too long a conversation", *predict, status=1)
        write(source, [("one", "A", "a" * (MAX_TURN_CHARACTERS + 1))])
        measure("refusing too long a message", *predict, status=1)
        os.truncate(source, MAX_FILE_BYTES + 1)
        measure("refusing too large a file", *predict, status=1)


if __name__ == "__main__":
    main()
