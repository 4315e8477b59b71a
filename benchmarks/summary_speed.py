"""Time and memory of `compm summarize` on a large labelled CSV file, from the command's start to its end."""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from itertools import cycle, groupby, islice
from pathlib import Path

from machine import describe_machine, peak_gigabytes

from compm.data.results import DECIMALS, prediction_header

TICKETS = Path(__file__).parents[1] / "examples" / "tickets.csv"
LABELS = ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")


def write_labelled(path: Path, count: int) -> None:
    """The example's tickets again and again, with new ids, times and texts, and random predictions."""
    with TICKETS.open(encoding="utf-8", newline="") as stream:
        header, *rows = csv.reader(stream)
    draw, start = random.Random(0), datetime(2026, 1, 1)
    tickets = enumerate(groupby(islice(cycle(rows), count), key=lambda row: row[0]))
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([*header, *prediction_header(LABELS)])
        for number, (_, turns) in tickets:
            for turn, (_, _, *cells, text) in enumerate(turns):
                weights = [draw.random() ** 4 for _ in LABELS]
                shares = [round(weight / sum(weights), DECIMALS) for weight in weights]
                sent = start + timedelta(seconds=180 * number + 47 * turn)
                best = LABELS[shares.index(max(shares))], max(shares)
                writer.writerow([f"T-{number}", sent, *cells, f"{text} ({number})", *best, *shares])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count = parser.parse_args().rows
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        labelled, output = Path(folder, "labelled.csv"), Path(folder, "summary.csv")
        write_labelled(labelled, count)
        for title, flags in (("per conversation", []), ("by agent and week", ["--by", "agent", "week"])):
            command = [Path(sys.executable).with_name("compm"), "summarize", labelled, "--output", output, *flags]
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
            seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
            if status != 0:
                raise SystemExit("the command failed")
            with output.open(encoding="utf-8-sig", newline="") as stream:
                if (turns := sum(int(row["turns"]) for row in csv.DictReader(stream))) != count:
                    raise SystemExit(f"summarised {turns:,} of {count:,} rows")
            memory = peak_gigabytes(usage.ru_maxrss)
            print(f"{count:,} rows {title}: {seconds:.1f} s ({processor:.1f} s of processor time), {memory:.1f} GB")


if __name__ == "__main__":
    main()
