"""The log of each time that a guard fired, one JSON object to a line."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from oko.text import one_line

FILE = "firings.jsonl"


@dataclass(frozen=True)
class Firing:
    lesson: str
    at: datetime
    session: str
    decision: str
    """`ask`, `deny`, or `hold` for a finish."""
    quote: str
    """The command or the paths, masked."""
    calls: int = 0
    """For a hold, how many calls the session had made."""


def log_firing(
    home: Path, lesson: str, session: str, decision: str, quote: str, calls: int = 0
) -> None:
    from oko.masking import mask  # slow to load, and most calls fire nothing

    firing = Firing(lesson, datetime.now(UTC), session, decision, one_line(mask(quote), 300), calls)
    line = json.dumps(vars(firing), default=datetime.isoformat)
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # One appending write, so that the lines of hooks that run together do not mix.
    descriptor = os.open(home / FILE, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    with os.fdopen(descriptor, "wb", buffering=0) as log:
        log.write(f"{line}\n".encode())


def firings(home: Path) -> dict[str, list[Firing]]:
    """Returns the firings by lesson, oldest first."""
    found: dict[str, list[Firing]] = {}
    with suppress(FileNotFoundError), (home / FILE).open("rb") as log:
        for line in log:
            with suppress(ValueError, TypeError, KeyError):  # a full disk can cut a line
                fields = json.loads(line)
                firing = Firing(**fields | {"at": datetime.fromisoformat(fields["at"])})
                found.setdefault(firing.lesson, []).append(firing)
    return found
