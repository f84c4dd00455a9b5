"""Oko's own small files: private, and never seen half written."""

import os
import shutil
import tempfile
from pathlib import Path

# Postgres writes its log in files of 16 MiB, and stops if it cannot make the next.
_FULL_BELOW_BYTES = 32 * 2**20


def private_folder(path: Path) -> Path:
    """Creates the folder owner-only. One that already exists keeps its mode."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def write_private(path: Path, text: str) -> None:
    descriptor, draft = tempfile.mkstemp(dir=private_folder(path.parent), prefix=".draft-")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))  # noqa: PTH110


def full_disk(home: Path) -> str | None:
    """Returns the cause and the next step if the home's disk is full, and otherwise None."""
    free = shutil.disk_usage(nearest_existing(home)).free
    if free >= _FULL_BELOW_BYTES:
        return None
    return f"the disk of {home} is full ({free >> 20} MiB free); make room, or move OKO_HOME"
