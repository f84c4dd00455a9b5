"""A quick look at this machine's transcripts: whose they are, how old, and of which folders."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from oko.lake.discovery import SourceFile, Unread, discover
from oko.lake.opening import Opening, read_opening
from oko.lake.tail import last_time
from oko.lake.timeline import LAKE
from oko.products import project_folder
from oko.refusals import Refusal
from oko.settings import Settings

_NEWEST, _SECONDS = 100, 2.0


@dataclass(frozen=True)
class Found:
    file: SourceFile
    written: datetime
    """Its last record's time if it was opened, since a copied file's own says nothing."""
    opening: Opening | None = None

    @property
    def runtime(self) -> str:
        is_export = self.file.reader == LAKE
        return (
            self.file.path.parent.name.removeprefix("runtime=") if is_export else self.file.reader
        )


@dataclass(frozen=True)
class History:
    found: list[Found]
    """Newest first."""
    folders: Counter[str]
    """How many of the opened files are of each project."""
    roots: list[Path]
    unread: list[Unread]

    @property
    def opened(self) -> int:
        return sum(each.opening is not None for each in self.found)


def look_at_history(settings: Settings) -> History:
    """Opens the newest files, and as many others as two seconds allow. It stores nothing."""
    discovered = discover(settings)
    files = sorted(discovered.files, key=lambda file: file.modified, reverse=True)
    # Most runtimes keep a folder for each project, so one file of each shows the most projects.
    samples = {file.path.parent: file for file in reversed(files)}.values()
    deadline, found = time.monotonic() + _SECONDS, []
    for number, file in enumerate(dict.fromkeys([*files[:_NEWEST], *samples, *files])):
        seen = Found(file, datetime.fromtimestamp(file.modified, UTC))
        found.append(_opened(seen) if number < _NEWEST or time.monotonic() < deadline else seen)
    begun_in = Counter(d for each in found if each.opening for d in each.opening.directories[:1])
    folders: Counter[str] = Counter()
    for directory, count in begun_in.items():
        folders[project_folder(directory, settings.user_home)] += count
    found.sort(key=lambda each: (each.written, each.file.path), reverse=True)
    return History(found, folders, discovered.roots, discovered.unread)


def _opened(seen: Found) -> Found:
    with suppress(OSError, Refusal):  # a run names the files that cannot be read
        last = last_time(seen.file.path) if seen.file.is_plain else None
        written = min(last or seen.written, seen.written)
        return replace(seen, written=written, opening=read_opening(seen.file.open()))
    return seen
