"""Wording an expected failure for the user, and telling it from a bug."""

import errno
import os

from oko.files import full_disk
from oko.refusals import Refusal, Unavailable
from oko.settings import Settings
from oko.text import one_line

_NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
_WHICH = "`oko services status` shows which one Oko uses"


def expected_cause(error: Exception) -> str | None:
    """Returns the cause and the next step, or None if the error is a bug in Oko."""
    if isinstance(error, Unavailable):
        cause, _, advice = str(error).rpartition("; ")
        return _store_failure(cause, advice) if cause else advice
    if isinstance(error, OSError) and error.filename:
        return _advised(f"{error.filename}: {error.strerror}")
    if isinstance(error, Refusal | OSError):
        return _advised(str(error))
    # By name, since importing the drivers here would slow every command down.
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(error).__mro__}
    said, state = one_line(str(error), 1000), getattr(error, "sqlstate", None) or "08"
    if ("psycopg", "OperationalError") in kinds and state.startswith(("08", "57P")):
        advice = "run the command again, and `oko doctor` if that fails too"
        return _store_failure(f"the connection to Postgres was lost: {said}", advice)
    if ("psycopg", "Error") in kinds:
        return _store_failure(f"the database refused: {said}", _WHICH)
    if ("redis", "RedisError") in kinds:
        return _store_failure(f"Redis refused: {said}", _WHICH)
    return None


def _store_failure(cause: str, advice: str) -> str:
    """Looks at the disk of Oko's own Postgres, whose errors do not always say that it is full."""
    settings = Settings.read()
    full = None if settings.database_url else full_disk(settings.home)
    return f"{cause}; {full or advice}"


def _advised(cause: str) -> str:
    """Adds the next step to a failure to write for lack of space."""
    is_full = any(words in cause for words in _NO_SPACE)
    return f"{cause}; make room on that disk, and run the command again" if is_full else cause
