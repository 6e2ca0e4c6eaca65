"""Errors that users are expected to meet. The CLI prints their message without a traceback."""


class WaylineError(Exception):
    """A failure with a message that names the cause and what to do about it."""

    exit_code = 1


class SettingsError(WaylineError):
    """A wrong call, dataset file or environment variable."""

    exit_code = 2


class InputError(WaylineError):
    """An input file that cannot be used as it is. Trying again will not help."""


class ContractError(WaylineError):
    """A step wrote rows that its table does not take. The fault is in the code, and not in the input."""


class ServiceError(WaylineError):
    """A service that could not be installed, started or reached. Trying again may help."""
