"""Spares Python's cycle collector the work that finds no garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For making many objects that stay. They would set off sweeps of torch's objects, which double the time."""
    if not gc.isenabled():  # by the program, or by another thread
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
