"""What the benchmarks report about where they ran."""

import platform
import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers


def describe_machine(device: torch.device | None = None) -> str:
    card = f"{torch.cuda.get_device_name(device)}, " if device is not None and device.type == "cuda" else ""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{card}{named[1] if named else platform.processor()}, {torch.get_num_threads()} threads, "
        f"torch {torch.__version__}, transformers {transformers.__version__}"
    )


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """How long a call takes, with whatever it queues on an accelerator."""
    wait = torch.accelerator.synchronize if torch.accelerator.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    work(*arguments)
    wait()
    return time.perf_counter() - start


def peak_gigabytes(max_rss: int | None = None) -> float:
    """The most resident memory of this process, or another's `ru_maxrss`, in GB."""
    max_rss = max_rss or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e9
