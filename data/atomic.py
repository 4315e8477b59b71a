"""Writes a file whole or not at all."""

import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import errors_naming

_FOLDER_PREFIX = ".compm-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place of `path` only if the block finishes.

    A failure, such as a full disk, becomes an `InputError` that names `path`.
    """
    failure, path = f"cannot write {path}", path.resolve()
    with errors_naming(failure), tempfile.TemporaryDirectory(dir=path.parent, prefix=_FOLDER_PREFIX) as folder:
        temporary = Path(folder) / path.name
        temporary.touch()  # tells `remove_leftovers` whose folder it is
        yield temporary
        if path.exists():
            shutil.copymode(path, temporary)
        os.replace(temporary, path)


def remove_leftovers(path: Path) -> None:
    """Removes the half-written copies of `path` that killed processes have left. No other may be writing it now."""
    path = path.resolve()
    for copy in list(path.parent.glob(f"{_FOLDER_PREFIX}*/{glob.escape(path.name)}")):
        shutil.rmtree(copy.parent, ignore_errors=True)
