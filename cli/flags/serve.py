"""The flags of `compm serve`."""

from .common import NewCommand


def add_commands(command: NewCommand) -> None:
    pass
