"""Writes a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` only if the block finishes."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".compm-") as folder:
        temporary = Path(folder) / path.name
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
