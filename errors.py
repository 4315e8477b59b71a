"""The error for mistakes that a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A conversation, file, model or setting that cannot be used. The message says why, in one line."""


@contextmanager
def errors_naming(source: str) -> Iterator[None]:
    """Puts the name of what is being read before the message of any failure."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None
