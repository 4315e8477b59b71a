"""Cells as text, for the formats that cannot hold their own types."""

import json
from typing import Any


def cell_text(cell: Any) -> str:
    """A nested value becomes JSON."""
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, dict | list) else str(cell)
