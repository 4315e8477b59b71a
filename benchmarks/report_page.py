"""How long a large report takes to write, to open in Chromium, and to answer a click or a search."""

import argparse
import random
import shutil
import tempfile
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from machine import describe_machine
from playwright.sync_api import Page, sync_playwright
from reading import WORDS

from compm import ColumnNames
from compm.data.results import Results
from compm.data.tables.chat_table import Table, group_turns
from compm_cli.html_report import write_report

LABELS = ["anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise"]
HEADER = ["ticket_id", "sent_at", "author", "role", "queue", "message"]
AGENTS = 40

_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def invented_results(turns: int, turns_each: int) -> Results:
    """Tickets in which a customer and an agent take turns, with random scores."""
    draw, rows = random.Random(0), []
    for row in range(turns):
        ticket, sent = row // turns_each, datetime(2026, 1, 5) + timedelta(minutes=2 * row)
        who = (f"Agent {ticket % AGENTS}", "agent") if row % 2 else (f"Customer {ticket}", "customer")
        text = " ".join(draw.choices(WORDS, k=draw.randint(1, 30)))
        rows.append((f"T-{ticket}", str(sent), *who, f"queue {ticket % 7}", text))
    scores = np.random.default_rng(0).dirichlet([0.2] * len(LABELS), turns)
    return Results(group_turns(Table(HEADER, rows), ColumnNames()), LABELS, scores)


def actions(page: Page, address: str) -> dict[str, Callable[[], Any]]:
    def search() -> None:
        page.fill("#search", "broke again")
        page.locator("main mark").first.wait_for()

    def download() -> None:
        with page.expect_download() as saved:
            page.click("#download")
        saved.value.path()

    return {
        "open the page": lambda: page.goto(address),
        "list the conversations": lambda: page.click("nav button:nth-child(2)"),
        "sort them": lambda: page.get_by_role("button", name="Conversation", exact=True).click(),
        "open one": lambda: page.locator("tbody button").first.click(),
        "go to its last mark": lambda: page.locator(".lane button").last.click(),
        "redraw the overview": lambda: page.click("nav button:nth-child(1)"),
        "filter by emotion": lambda: page.select_option("[aria-label=emotion]", "anger"),
        "remove the filter": lambda: page.click(".chip"),
        "search": search,
        "download the hits": download,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=100_000)
    turns = parser.parse_args().turns
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for turns_each in (10, turns):
            path, results = Path(folder, f"{turns_each}.html"), invented_results(turns, turns_each)
            start = time.perf_counter()
            write_report(results, path, "tickets.csv")
            seconds, megabytes = time.perf_counter() - start, path.stat().st_size / 1e6
            print(f"{turns:,} turns, {turns_each:,} a conversation: {megabytes:.1f} MB written in {seconds:.1f} s")
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            for name, act in actions(page, path.as_uri()).items():
                start = time.perf_counter()
                act()
                page.evaluate(_PAINTED)
                print(f"  {name:<24}{1000 * (time.perf_counter() - start):7.0f} ms", flush=True)
            page.close()


if __name__ == "__main__":
    main()
