"""Finding a named session: in the Lake's exports, else its archive; live; and already stored."""

import hashlib
import time
from contextlib import suppress

from oko.lake.archive import ArchivedSession, archive_path, read_archived
from oko.lake.command import LakeCommand
from oko.lake.discovery import (
    Discovery,
    SourceFile,
    Unread,
    discover_everywhere,
    discover_roots,
    native_roots,
)
from oko.lake.timeline import LAKE
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.intake.storing import store
from oko_api.operations.connection import session_among
from oko_store import sources
from oko_store.database import Database


def find_session(database: Database, settings: Settings, name: str) -> tuple[str, Discovery]:
    """The session's key and its files. What only the Lake's archive has is stored on the way."""
    found, lake = discover_everywhere(settings), LakeCommand.find(settings)
    known = database.run(lambda connection: sources.session_keys(connection, settings.host))
    keys = {file: known.get(str(file.path)) or _key_of(file, name) for file in found.files}
    try:
        key = database.run(lambda c: session_among(c, name, filter(None, keys.values())))
    except NotFound:
        archived = _archived(lake, name) if lake else None
        if archived is None:
            raise
        _store(database, settings, archived)
        return archived.session_key, Discovery(found.roots)
    own = Discovery(found.roots, [file for file in found.files if keys[file] == key])
    if lake and all(file.origin != LAKE for file in own.files):
        try:
            if archived := _archived(lake, key):
                _store(database, settings, archived)
        except Refusal as refusal:
            # The rest is still read, and the report does not claim to be complete.
            own.unread.append(Unread(str(archive_path(key.partition(":")[2])), str(refusal)))
    return key, own


def _archived(lake: LakeCommand, name: str) -> ArchivedSession | None:
    """The Lake takes only an exact id, and answers for whichever runtime has it."""
    archived = read_archived(lake, name.partition(":")[2] or name)
    return archived if archived and name in (archived.session_key, archived.session_id) else None


def _store(database: Database, settings: Settings, archived: ArchivedSession) -> None:
    file = SourceFile(archived.path, LAKE, stamp="", size=0, modified=time.time())
    database.run(lambda connection: store(connection, settings, file, archived))


def _key_of(file: SourceFile, name: str) -> str | None:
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


def files_named(settings: Settings, name: str) -> dict[str, SourceFile]:
    """By session key: the runtimes' own files whose path holds the id. Nothing is indexed."""
    session_id = name.rpartition(":")[2]
    files = discover_roots(native_roots(settings)).files if session_id else []
    likely = sorted(
        (f for f in files if session_id in str(f.path)), key=lambda f: -len(f.path.parts)
    )
    # A subagent's file lies below its parent's, so the parent's comes last and stays.
    return {key: file for file in likely if (key := _key_of(file, name))}
