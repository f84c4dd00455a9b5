"""The bases of readers whose sessions are not a file of lines that only grows."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from oko.fields import Record
from oko.lake.transcript import NativeTranscript


class WholeTranscript(NativeTranscript):
    """A session whose later writes change earlier records, so that it has no tail to read."""

    @abstractmethod
    def records(self) -> Iterable[tuple[int, Record]]:
        """Each message as it stands now, with its `id` and `timestamp`."""


class Version(NamedTuple):
    """The state of one session in a database."""

    size: int
    """A number that grows as the session is written to."""
    mark: str
    modified: float


class DatabaseTranscript(WholeTranscript):
    """One session of a database. Its path is the database's, with the session's id below it.

    A root is a database, or a folder whose own files are matched against `patterns`.
    """

    @classmethod
    @abstractmethod
    def versions(cls, database: Path, only: str | None = None) -> dict[str, Version]:
        """The version of each session, or of only one, by id."""
