"""The flags of `compm summarize` and `compm review`."""

from .common import NewCommand


def add_commands(command: NewCommand) -> None:
    pass
