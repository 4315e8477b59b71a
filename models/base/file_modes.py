"""Lets others read saved weights as they can any other new file."""

import os
import stat
import tempfile
from pathlib import Path


def with_usual_modes(*paths: Path) -> None:
    """Gives each file the permissions that the umask gives. safetensors writes files that only their owner can read."""
    for path in paths:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            probe = Path(folder, "probe")
            probe.touch()  # reading the umask would mean setting it, under other threads
            os.chmod(path, stat.S_IMODE(probe.stat().st_mode))
