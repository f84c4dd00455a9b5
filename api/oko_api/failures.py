"""Telling an expected failure from a fault of Oko's own."""

from oko.refusals import Refusal


def expected_cause(error: Exception) -> str | None:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    # By name, since importing the drivers here would slow every command down.
    for kind in type(error).__mro__:
        library = kind.__module__.partition(".")[0]
        if (library, kind.__name__) == ("psycopg", "Error"):
            return f"the database refused: {error}; `oko services status` shows which one Oko uses"
        if (library, kind.__name__) == ("redis", "RedisError"):
            return f"Redis refused: {error}; `oko services status` shows which one Oko uses"
    return None
