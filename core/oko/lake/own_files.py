"""Finding the file that a session is writing, without indexing anything."""

import hashlib
from contextlib import suppress

from oko.lake.discovery import SourceFile, discover_roots, native_roots
from oko.lake.timeline import LAKE
from oko.refusals import NotFound, Refusal
from oko.settings import Settings


def files_named(settings: Settings, name: str) -> dict[str, SourceFile]:
    """Finds the runtimes' own files whose path holds the session's id, by session key."""
    session_id = name.rpartition(":")[2]
    files = discover_roots(native_roots(settings), session_id).files if session_id else []
    return {key: file for file in sorted(files, key=_preference) if (key := key_of(file, name))}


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


def _preference(file: SourceFile) -> tuple[bool, bool, float]:
    """A sort key that puts the best file last: no subagent's, not compressed, and newest."""
    try:
        return not file.open().is_subagent, file.path.suffix != ".zst", file.modified
    except (OSError, Refusal):
        return True, True, file.modified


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
