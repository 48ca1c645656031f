"""Exceptions that cross the package's layers."""


class SetupError(Exception):
    """The process cannot start. The text is one line that names the cause and the cure."""
