"""Empty files that tell `oko hook` which sessions have something waiting, with no Postgres."""

import time
from pathlib import Path

INBOX, INBOX_FAILED, ENDED, HELD = "inbox", "inbox-failed", "ended", "held"


def mark(home: Path, kind: str, session: str) -> None:
    path = _path(home, kind, session)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)


def take(home: Path, kind: str, session: str) -> bool:
    """Removes the mark, and returns whether it was there."""
    try:
        _path(home, kind, session).unlink()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def seconds_since(home: Path, kind: str, session: str) -> float | None:
    """Returns the mark's age, or None if there is no mark."""
    try:
        return time.time() - _path(home, kind, session).stat().st_mtime
    except (FileNotFoundError, NotADirectoryError):
        return None


def marked(home: Path, kind: str) -> list[str]:
    paths = sorted((home / "marks" / kind).glob("*:*"), key=lambda path: path.stat().st_mtime)
    return [path.name for path in paths]


def _path(home: Path, kind: str, session: str) -> Path:
    return home / "marks" / kind / session.replace("/", "_")[:200]
