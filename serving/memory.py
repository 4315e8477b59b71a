"""How much memory a server gives its cache, which always fills in the end, since nobody says that a chat is over."""

from contextlib import suppress
from pathlib import Path

import psutil
import torch

MOST_CACHE_BYTES = 4 * 10**9
# Where a container's limit stands, in cgroups 2 and 1. psutil gives the whole machine's memory.
CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def default_cache_bytes(device: torch.device) -> int:
    """A quarter of the memory of the GPU or else of the machine or container, up to `MOST_CACHE_BYTES`."""
    total = torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else _main_memory()
    return min(total // 4, MOST_CACHE_BYTES)


def _main_memory() -> int:
    limits = [psutil.virtual_memory().total]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no limit is written "max"
            limits.append(int(path.read_text()))
    return min(limits)
