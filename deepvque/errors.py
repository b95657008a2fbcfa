"""The failures that a user can act on. Each message is one line that names the cause."""


class DeepvqueError(Exception):
    """Base of every error that deepvque raises on purpose."""


class InputError(DeepvqueError, ValueError):
    """A file, array, table or option cannot be used as given."""


class ModelError(DeepvqueError):
    """A model is missing, damaged, or in a format that this release cannot read."""
