"""Finding a named session: in the Lake's exports, else its archive; live; and already stored."""

import time

from oko.lake.archive import ArchivedSession, archive_path, read_archived
from oko.lake.command import LakeCommand
from oko.lake.discovery import (
    Discovery,
    SourceFile,
    Unread,
    discover_everywhere,
)
from oko.lake.own_files import key_of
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
    keys = {file: known.get(str(file.path)) or key_of(file, name) for file in found.files}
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
