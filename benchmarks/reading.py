"""Time and memory of reading large CSV files and chat exports, and how they grow with ten times the messages."""

import argparse
import csv
import json
import multiprocessing
import random
import tempfile
import time
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

from machine import describe_machine, peak_gigabytes

from compm.data.reading import read_chats

WORDS = ("the", "build", "broke", "again", "thanks", "so", "much", "why", "is", "it", "late", "great", "café", "😂")
PEOPLE = 40
CHANNELS = 5


def messages(count: int) -> Iterator[tuple[datetime, int, str]]:
    """Invented messages, about 300 a day, of which one in ten has two lines."""
    draw, moment = random.Random(0), datetime(2020, 1, 1)
    for number in range(count):
        moment += timedelta(seconds=draw.randint(1, 600))
        lines = (" ".join(draw.choices(WORDS, k=draw.randint(1, 20))) for _ in range(1 + (number % 10 == 0)))
        yield moment, draw.randrange(PEOPLE), "\n".join(lines)


def write_csv(folder: Path, count: int) -> Path:
    path = folder / "chats.csv"
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(("chat_id", "speaker", "text"))
        writer.writerows((row // 10, f"Person {n}", text) for row, (_, n, text) in enumerate(messages(count)))
    return path


def write_whatsapp(folder: Path, count: int) -> Path:
    path = folder / "_chat.txt"
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(f"[{t:%m/%d/%y, %I:%M:%S %p}] Person {n}: {text}\n" for t, n, text in messages(count))
    return path


def write_slack(folder: Path, count: int) -> Path:
    path = folder / "workspace.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("users.json", json.dumps([{"id": f"U{n}", "real_name": f"Person {n}"} for n in range(PEOPLE)]))
        for day, sent in groupby(messages(count), key=lambda message: message[0].date()):
            records = [
                {
                    "type": "message",
                    "user": f"U{person}",
                    "ts": f"{moment.timestamp():.6f}",
                    "text": text if person % 5 else f"<@U1> {text}",
                    "user_profile": {"real_name": f"Person {person}", "is_restricted": False},
                }
                for moment, person, text in sent
            ]
            for channel in range(CHANNELS):
                archive.writestr(f"channel{channel}/{day}.json", json.dumps(records[channel::CHANNELS], indent=4))
    return path


def measure(path: Path) -> tuple[int, float, float]:
    """The turns read, the processor's seconds, and the gigabytes that reading adds to the process's peak."""
    before, start = peak_gigabytes(), time.process_time()
    turns = sum(len(chat.turns) for chat in read_chats(path).conversations)
    return turns, time.process_time() - start, peak_gigabytes() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=500_000, help="in the larger file; the smaller has a tenth")
    largest = parser.parse_args().messages
    print(describe_machine())
    for name, write in (("CSV", write_csv), ("WhatsApp", write_whatsapp), ("Slack", write_slack)):
        results = []
        for count in (largest // 10, largest):
            # A fresh process for each reading, since a peak never falls.
            with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context("fork").Pool(1) as pool:
                turns, seconds, gigabytes = pool.apply(measure, [write(Path(folder), count)])
            if turns != count:
                raise SystemExit(f"{name}: read {turns:,} of {count:,} messages")
            print(f"{name:<9}{count:>10,} messages{seconds:8.2f} s{gigabytes:7.3f} GB", flush=True)
            results.append((seconds, max(gigabytes, 1e-3)))
        (short, small), (long, large) = results
        print(f"ten times the messages: {long / short:.1f} times the time, {large / small:.1f} times the memory")


if __name__ == "__main__":
    main()
