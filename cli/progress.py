"""The bar on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskProgressColumn


class Bar:
    """Gives the time left at the whole run's pace.

    rich's own estimate looks back 30 seconds, which one model call can outlast, and would count resumed work as speed.
    """

    def __init__(self, progress: Progress, title: str, total: int | None) -> None:
        self._progress, self._task = progress, progress.add_task(title, total=total, left="")
        self._start, self._total, self._worked, self._skipped = time.monotonic(), total, 0, 0

    def advance(self, count: int = 1) -> None:
        self._worked += count
        left = ""
        if self._total is not None and self._worked:
            pace = (time.monotonic() - self._start) / self._worked
            left = f"{timedelta(seconds=round(pace * max(0, self._total - self._worked - self._skipped)))} left"
        self._progress.update(self._task, advance=count, left=left)

    def skip(self, count: int) -> None:
        """Passes over work that an earlier run has done."""
        self._skipped += count
        self._start = self._start if self._worked else time.monotonic()
        self._progress.advance(self._task, count)


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Bar]:
    """A bar that is shown only in a terminal, and vanishes at the end."""
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), MofNCompleteColumn(), "{task.fields[left]}")
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        yield Bar(progress, title, total)
