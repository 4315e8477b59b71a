"""The error for mistakes that a user can put right."""


class InputError(ValueError):
    """A conversation, file, model or setting that cannot be used. The message says why, in one line."""
