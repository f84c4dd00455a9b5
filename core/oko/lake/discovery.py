"""Finding this machine's transcripts: the Lake's exports if there is one, else native files."""

import fnmatch
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

from filelock import FileLock

from oko.files import private_folder, write_private
from oko.lake.exports import LakeExport
from oko.lake.native.claude import ClaudeTranscript
from oko.lake.native.codex import CodexTranscript
from oko.lake.native.copilot import CopilotTranscript
from oko.lake.native.cursor import CursorTranscript
from oko.lake.native.droid import DroidTranscript
from oko.lake.native.gemini import ID_CHARACTERS_IN_NAME, GeminiTranscript
from oko.lake.native.kimi import KimiTranscript
from oko.lake.native.opencode import OpenCodeTranscript
from oko.lake.native.pi import OmpTranscript, PiTranscript
from oko.lake.timeline import LAKE, NATIVE
from oko.lake.transcript import NativeTranscript, Transcript
from oko.lake.whole import DatabaseTranscript
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.text import storable

Root = tuple[str, Path]
"""A runtime and one of its folders."""


def source_id(runtime: str, root: Path) -> str:
    """The id that Transcript Lake would give this root."""
    digest = hashlib.sha256(runtime.encode() + b"\0" + bytes(root.resolve())).hexdigest()
    return f"{runtime}:{digest[:24]}"


def adopted_roots(settings: Settings) -> list[Root]:
    path = settings.home / "sources.json"
    try:
        entries = json.loads(path.read_bytes())["sources"]
        return [(str(entry["runtime"]), Path(entry["root"])) for entry in entries]
    except FileNotFoundError:
        return []
    except (ValueError, LookupError, TypeError):
        raise Refusal(f"{path} is damaged; remove it, and adopt your sources again") from None


def keep_root(settings: Settings, adopted: Root) -> None:
    with FileLock(private_folder(settings.home) / "sources.lock"):
        roots = sorted({*adopted_roots(settings), adopted})
        entries = [{"runtime": runtime, "root": str(root)} for runtime, root in roots]
        write_private(settings.home / "sources.json", json.dumps({"sources": entries}, indent=2))


# Raised when a reader learns to find more, so that unchanged files are read again.
READER_VERSION = 2

NATIVE_READERS: dict[str, type[NativeTranscript]] = {
    reader.runtime: reader
    for reader in (
        ClaudeTranscript,
        CodexTranscript,
        OmpTranscript,
        PiTranscript,
        DroidTranscript,
        KimiTranscript,
        GeminiTranscript,
        OpenCodeTranscript,
        CopilotTranscript,
        CursorTranscript,
    )
}
_SESSION_NAME = re.compile(r"\w[\w.-]*")
_DATABASE_READERS = {
    name: reader
    for name, reader in NATIVE_READERS.items()
    if issubclass(reader, DatabaseTranscript)
}


def records_results(runtime: str) -> bool:
    """Whether the runtime's transcripts say what its calls returned."""
    return runtime != CursorTranscript.runtime


@dataclass(frozen=True)
class SourceFile:
    path: Path
    reader: str
    """A native runtime's name, or `lake`."""
    stamp: str
    size: int
    modified: float

    @property
    def origin(self) -> str:
        return LAKE if self.reader == LAKE else NATIVE

    @property
    def has_lines(self) -> bool:
        """Whether its events' lines are a file's, and not places in a document or a database."""
        return self.reader not in _DATABASE_READERS and self.path.suffix != ".json"

    @property
    def is_plain(self) -> bool:
        """Whether it is a file of lines that can be read from an offset."""
        return self.has_lines and self.path.suffix != ".zst" and self.path.is_file()

    def open(self) -> Transcript:
        return (LakeExport if self.reader == LAKE else NATIVE_READERS[self.reader])(self.path)


Opened = tuple[SourceFile, Transcript | None]
"""A file and its reader, unless it cannot be opened."""


@dataclass(frozen=True)
class Unread:
    path: str
    cause: str


@dataclass
class Discovery:
    roots: list[Path] = field(default_factory=list)
    files: list[SourceFile] = field(default_factory=list)
    unread: list[Unread] = field(default_factory=list)
    holding: str = ""
    """Only files whose path holds this are found."""
    _searched: set[str] = field(default_factory=set)

    def search(self, root: Path, reader: str, patterns: tuple[str, ...]) -> None:
        is_shortened = reader == GeminiTranscript.runtime
        holding = self.holding[:ID_CHARACTERS_IN_NAME] if is_shortened else self.holding
        for path in self.paths_in(root, reader, patterns):
            if reader in _DATABASE_READERS or holding in path:
                self._add(Path(path), reader)

    def paths_in(self, root: Path, reader: str, patterns: tuple[str, ...]) -> Iterator[str]:
        """Yields the paths under a root that match, unless that root was already searched."""
        if (real := os.path.realpath(root)) in self._searched:
            return
        self._searched.add(real)
        self.roots.append(root)
        if reader in _DATABASE_READERS and os.path.isfile(root):  # noqa: PTH113 (never raises)
            yield str(root)
            return
        visited, is_wanted = set(), re.compile("|".join(map(fnmatch.translate, patterns))).match
        for folder, subfolders, names in os.walk(root, onerror=self._fail, followlinks=True):
            if (real := os.path.realpath(folder)) in visited:
                subfolders.clear()
                continue
            visited.add(real)
            subfolders.sort()
            if reader in _DATABASE_READERS:  # whole checkouts lie in the folders beside it
                subfolders.clear()
            inside = f"{folder}/"[len(str(root)) + 1 :]
            for name in sorted(names):
                # macOS leaves `._` files beside the real ones on foreign disks.
                if is_wanted(inside + name) and name[:2] != "._":
                    yield f"{folder}/{name}"

    def _add(self, path: Path, reader: str) -> None:
        try:
            if reader in _DATABASE_READERS:
                sessions = _sessions_in(path, reader)
                self.files += [file for file in sessions if self.holding in file.path.name]
            else:
                self.files.append(source_file(path, reader))
        except OSError as error:
            self.unread.append(Unread(storable(str(path)), error.strerror or str(error)))
        except Refusal as refusal:
            self.unread.append(Unread(storable(str(path)), str(refusal)))

    def _fail(self, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            self.unread.append(Unread(storable(error.filename), error.strerror or str(error)))


def source_file(path: Path, reader: str) -> SourceFile:
    if reader in _DATABASE_READERS:
        for file in _sessions_in(path.parent, reader, path.name):
            return file
        raise Refusal("its database no longer holds that session")
    status = _status_of(path)
    stamp = f"{READER_VERSION}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
    return SourceFile(path, reader, stamp, status.st_size, status.st_mtime)


def _sessions_in(database: Path, reader: str, only: str | None = None) -> list[SourceFile]:
    if not _status_of(database).st_size:  # it has no tables yet
        return []
    return [
        SourceFile(database / name, reader, f"{READER_VERSION}:{size}:{mark}", size, modified)
        for name, (size, mark, modified) in _DATABASE_READERS[reader]
        .versions(database, only)
        .items()
        if _SESSION_NAME.fullmatch(name)
    ]


def _status_of(path: Path) -> os.stat_result:
    status = path.stat()
    if not S_ISREG(status.st_mode):
        raise Refusal("it is not a regular file")
    if storable(str(path)) != str(path):
        raise Refusal("its path is not valid UTF-8; rename it")
    return status


def exports_in(data_folder: Path) -> Path:
    return data_folder / "exports" / "oko"


def lake_exports(settings: Settings) -> Path | None:
    """The Lake's export folder, if this machine has one."""
    exports = exports_in(settings.lake_data or settings.user_home / ".transcript-lake")
    return exports if exports.is_dir() else None


def native_roots(settings: Settings) -> list[Root]:
    own = [
        (name, root) for name, reader in NATIVE_READERS.items() for root in reader.roots(settings)
    ]
    return own + adopted_roots(settings)


def discover(settings: Settings) -> Discovery:
    """Finds the files that a full pass reads: the Lake's exports if any, else native ones."""
    if exports := lake_exports(settings):
        return discover_roots([(LAKE, exports), *adopted_roots(settings)])
    if settings.lake_data:
        raise Refusal(
            f"LAKE_DATA names {settings.lake_data}, which has no exports/oko folder; "
            "let Transcript Lake export first, or unset LAKE_DATA to read the runtimes' own files"
        )
    return discover_roots(native_roots(settings))


def discover_everywhere(settings: Settings) -> Discovery:
    """Finds both the Lake's exports and native files, to look for a named session."""
    exports = lake_exports(settings)
    return discover_roots(([(LAKE, exports)] if exports else []) + native_roots(settings))


def discover_roots(roots: list[Root], holding: str = "") -> Discovery:
    found = Discovery(holding=holding)
    for reader, root in roots:
        if reader == LAKE:
            found.search(root, LAKE, ("runtime=*/*.jsonl",))
        elif reader in NATIVE_READERS:
            found.search(root, reader, NATIVE_READERS[reader].patterns)
        else:
            found.unread.append(Unread(str(root), f"this Oko has no {reader} reader; upgrade it"))
    return found


def files_named(settings: Settings, name: str) -> dict[str, SourceFile]:
    """Finds the runtimes' own files whose path holds the session's id, by session key."""
    return {key: file for key, (file, _) in opened_named(settings, name).items()}


def opened_named(settings: Settings, name: str) -> dict[str, Opened]:
    """As `files_named`, with each file's reader. Opening can cost a parse of a huge first line."""
    session_id = name.rpartition(":")[2]
    files = discover_roots(native_roots(settings), session_id).files if session_id else []
    found = {}
    for file, transcript in sorted(((file, _opened(file)) for file in files), key=_preference):
        if key := transcript.session_key if transcript else key_of(file, name):
            found[key] = file, transcript
    return found


def own_file(settings: Settings, key: str) -> SourceFile:
    if file := files_named(settings, key).get(key):
        return file
    raise no_transcript(settings, key)


def no_transcript(settings: Settings, name: str) -> NotFound:
    roots = ", ".join(str(root) for _, root in native_roots(settings))
    return NotFound(
        f"no transcript of session {name} is on this machine (looked in {roots}); "
        "`oko sessions agents --hours N` lists the sessions it holds"
    )


def _opened(file: SourceFile) -> Transcript | None:
    try:
        return file.open()
    except (OSError, Refusal):
        return None


def _preference(opened: Opened) -> tuple[bool, bool, float]:
    """A sort key that puts the best file last: no subagent's, not compressed, and newest."""
    file, transcript = opened
    if transcript is None:
        return True, True, file.modified
    return not transcript.is_subagent, file.path.suffix != ".zst", file.modified


def key_of(file: SourceFile, name: str) -> str | None:
    with suppress(OSError, Refusal):
        return file.open().session_key
    # The file cannot be opened. If its name is the session's, its job will say why.
    runtime, session_id = file.reader, name.rpartition(":")[2]
    if file.reader == LAKE:
        runtime = file.path.parent.name.removeprefix("runtime=")
        is_named = file.path.stem == hashlib.sha256(f"{runtime}\n{session_id}".encode()).hexdigest()
    else:
        is_named = file.path.name.partition(".jsonl")[0].endswith(session_id)
    return f"{runtime}:{session_id}" if is_named else None
