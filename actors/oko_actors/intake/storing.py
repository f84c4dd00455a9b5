"""Storing one transcript: its events and messages, what to ask about them, and its product."""

from datetime import UTC, datetime

from oko.fields import Record
from oko.lake.discovery import SourceFile
from oko.lake.transcript import Transcript
from oko.questions.instruction import Instruction
from oko.questions.reading import Reading
from oko.questions.reflection import Reflection
from oko.settings import Settings
from oko_actors.intake.merge import merge
from oko_actors.linkage.verdicts import refresh_verdicts
from oko_store.database import Connection
from oko_store.judging import subjects
from oko_store.sessions import forgetting, message_owners, products, sessions, sources, turns
from oko_store.supervision import sends


def store(
    connection: Connection, settings: Settings, file: SourceFile, transcript: Transcript
) -> Record:
    """Call it in a transaction. Returns the intake job's result."""
    key = transcript.session_key
    source_id = sources.claim(connection, settings.host, str(file.path), file.origin)
    session = sessions.claim(connection, key, transcript.runtime)
    merged, transcript.forgotten = None, set(forgetting.keys(connection))
    if key not in transcript.forgotten:
        merged = merge(connection, transcript, file.origin, session, source_id)
    if merged is None or not (merged.added or session.events):  # or it is all bookkeeping
        sessions.discard(connection, session.id)
        sources.record_read(connection, source_id, None, file.stamp, transcript.tally)
        return {"events": 0}
    sources.record_read(connection, source_id, session.id, file.stamp, transcript.tally)
    sessions.recount(connection, session.id, datetime.fromtimestamp(file.modified, UTC))
    if sends.is_supervised(connection, key):
        subjects.refresh(
            connection, Instruction.name, session.id, sends.topics(connection, session.id)
        )
    for changed in message_owners.assign(connection, session.id):
        _refresh_subjects(connection, changed)
    # Last, because a product's row is shared and stays locked until the commit.
    _place(connection, settings, session, transcript)
    return {"sessionKey": key, "events": merged.added, "conflicts": merged.conflicts}


def _refresh_subjects(connection: Connection, session_id: int) -> None:
    found = turns.of_session(connection, session_id)
    for question in (Reading, Reflection):
        subjects.refresh(connection, question.name, session_id, [*map(question.topic, found)])
    refresh_verdicts(connection, session_id)


def _place(
    connection: Connection, settings: Settings, session: sessions.Claimed, transcript: Transcript
) -> None:
    """A product stands while the directory does: its checkout may have been deleted since."""
    directory = max(transcript.directories, key=transcript.directories.__getitem__, default=None)
    if session.has_product and directory in (None, session.directory):
        return
    product = products.of_directory(connection, directory, transcript.remote, settings.user_home)
    product_id = products.ensure(connection, product.name)
    sessions.place(connection, session.id, directory, product_id, product.reason)
