"""The errors that users are expected to meet."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class RunFailed(RuntimeError):
    """Work that was accepted could not be completed."""
