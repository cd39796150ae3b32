"""Exceptions and warnings."""

import warnings


class PermafrostError(Exception):
    """The base of this package's own exceptions."""


class DamagedError(PermafrostError, ValueError):
    """An archive fails its checks, and its parity cannot mend it."""


class NotPermafrostError(DamagedError):
    """The file is no archive, or has lost its start."""


class NewerVersionError(PermafrostError, ValueError):
    """The archive needs a later release."""


class UnsupportedError(PermafrostError, ValueError):
    """This cannot be done with this file or store."""


class MissingKeyError(PermafrostError, ValueError):
    """The archive is encrypted, and there is no key."""


class WrongKeyError(PermafrostError, ValueError):
    """The key does not open the archive."""


class LimitError(PermafrostError, ValueError):
    """Something is larger than the format allows."""


class ChangedError(PermafrostError, OSError):
    """A file changed while it was read, or differs from its folder's manifest."""


class ColdError(PermafrostError, OSError):
    """Files are in cold storage, and `retrieve` must get them first."""


class QueryError(PermafrostError, ValueError):
    """SQL or a filter cannot be planned or run."""


class PermafrostWarning(UserWarning):
    """Something that an owner should know, such as damage that was healed."""


_CLASSES: dict[str, type[Exception]] = {
    "Damaged": DamagedError,
    "NotPermafrost": NotPermafrostError,
    "NewerVersion": NewerVersionError,
    "Unsupported": UnsupportedError,
    "InvalidOption": ValueError,
    "InvalidInput": ValueError,
    "MissingKey": MissingKeyError,
    "WrongKey": WrongKeyError,
    "LimitExceeded": LimitError,
    "OutOfMemory": MemoryError,
    "NotFound": FileNotFoundError,
    "AlreadyExists": FileExistsError,
    "Changed": ChangedError,
    "Cold": ColdError,
    "Io": OSError,
    "Query": QueryError,
}


def exception(kind: str, message: str) -> Exception:
    """For the native module, which names the kind of its error."""
    return _CLASSES.get(kind, PermafrostError)(message)


def warn(message: str) -> None:
    # Past this function and the one of this package that the user has called.
    warnings.warn(message, PermafrostWarning, stacklevel=3)
