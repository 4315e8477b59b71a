"""Dataclass fields that state a setting's default and help once, for Python and for the command line."""

from dataclasses import field
from typing import Any


def setting(default: Any, help: str, group: str = "") -> Any:
    """A field that is also a flag of training. One in a `group` applies only to the models that name that group."""
    return field(default=default, metadata={"help": help} | ({"group": group} if group else {}))
