"""The failures that a user can act on. Each message is one line that names the cause."""

from collections.abc import Iterable, Sequence

_LISTED = 8


class DeepvqueError(Exception):
    """Base of every error that deepvque raises on purpose."""


class InputError(DeepvqueError, ValueError):
    """A file, array, table or option cannot be used as given."""


class ModelError(DeepvqueError):
    """A model is missing, damaged, or in a format that this release cannot read."""


def listed(names: Iterable[str]) -> str:
    """For a message of one line."""
    names = list(names)
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def joined(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
