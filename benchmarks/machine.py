"""What the benchmarks report about where they ran."""

import platform
import re
import resource
import sys
from pathlib import Path

import torch
import transformers


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{named[1] if named else platform.processor()}, {torch.get_num_threads()} threads, "
        f"torch {torch.__version__}, transformers {transformers.__version__}"
    )


def peak_gigabytes(max_rss: int | None = None) -> float:
    """The most resident memory of this process, or another's `ru_maxrss`, in GB."""
    max_rss = max_rss or resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return max_rss * (1 if sys.platform == "darwin" else 1024) / 1e9
