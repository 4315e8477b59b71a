"""Writes a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import errors_naming


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` only if the block finishes.

    A failure, such as a full disk, becomes an `InputError` that names `path`.
    """
    failure, path = f"cannot write {path}", path.resolve()
    with errors_naming(failure), tempfile.TemporaryDirectory(dir=path.parent, prefix=".compm-") as folder:
        temporary = Path(folder) / path.name
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        os.replace(temporary, path)
