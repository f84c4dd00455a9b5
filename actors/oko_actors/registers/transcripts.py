"""Storing one transcript: its events and messages, what to ask about them, and its product."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from oko.fields import Record
from oko.lake.checkpoints import checksums
from oko.lake.discovery import READER_VERSION, SourceFile
from oko.lake.transcript import Transcript
from oko.products import session_directory
from oko.settings import Settings
from oko_actors.engine.stage import ChangedSession, Stage
from oko_actors.registers.defects import withdraw_evidence
from oko_actors.registers.events import Merged, Read, merge
from oko_store.database import Connection
from oko_store.judging import subjects, windows
from oko_store.sessions import (
    corrections,
    forgetting,
    message_owners,
    products,
    sessions,
    sources,
    turns,
)
from oko_store.sessions.sessions import Claimed
from oko_store.tasks import linkage


def store(
    connection: Connection,
    settings: Settings,
    stages: Mapping[str, Stage],
    file: SourceFile,
    transcript: Transcript,
) -> Record:
    """Stores the transcript, and returns the intake job's result. Call it in a transaction."""
    key = transcript.session_key
    source_id = sources.claim(connection, settings.host, str(file.path), file.origin)
    last = sources.last_read(connection, source_id)
    is_plain = file.is_plain
    if last.is_outdated and is_plain and last.size < file.size:
        # Corrections keep their judgments and new work does not, so they are read apart.
        before = replace(file, size=last.size, stamp=f"{READER_VERSION}:{last.size}")
        corrected = store(connection, settings, stages, before, transcript)
        result = store(connection, settings, stages, file, file.open())
        return result | {"events": corrected["events"] + result["events"]}
    session = sessions.claim(connection, key, transcript.runtime)
    transcript.forgotten, transcript.scripts_count = (
        set(forgetting.keys(connection)),
        last.scripts_count,
    )
    transcript.end = file.size if is_plain else None
    # Before the read, so that a change during it fails the next check.
    sums = checksums(file.path, [last.size, file.size]) if is_plain else {}
    is_appended = last.holds(session.id, sums.get(last.size))
    checkpoint = last.checkpoint if is_appended else None
    # A file that is new to Oko can be an outdated one that was moved or compressed.
    may_be_moved = last.session_id is None and session.events > 0
    is_moved = may_be_moved and sources.has_outdated(connection, session.id, file.origin)
    read = Read(file, transcript, source_id, checkpoint, is_appended, last.is_outdated or is_moved)
    merged = Merged() if key in transcript.forgotten else merge(connection, session, read)
    if not (merged.added or session.events):  # it is forgotten, or all bookkeeping
        sessions.discard(connection, session.id)
        sources.record_read(connection, source_id, None, file.stamp, transcript.tally)
        return {"events": 0}
    checksum = None if merged.lost else sums.get(file.size)
    sources.record_read(
        connection, source_id, session.id, file.stamp, transcript.tally, checksum, merged.checkpoint
    )
    _follow(connection, stages, session, read, merged)
    # Last, because a product's row is shared and stays locked until the commit.
    _place(connection, settings, session, transcript)
    return {
        "sessionKey": key,
        "events": merged.added,
        "conflicts": merged.lost > 0,
        # A file has no checksum once its loss has been reported.
        "superseded": merged.edited + (merged.lost if last.checksum else 0),
    }


def _follow(
    connection: Connection,
    stages: Mapping[str, Stage],
    claimed: Claimed,
    read: Read,
    merged: Merged,
) -> None:
    """Brings the messages and the subjects in line with the session's events."""
    session_id = claimed.id
    with ExitStack() as kept:
        if read.is_correcting:
            kept.enter_context(linkage.staying_surveyed(connection, session_id))
        modified = datetime.fromtimestamp(read.file.modified, UTC)
        sessions.recount(connection, session_id, modified, merged.first_position)
        changed = _withdraw(connection, merged.unsaid)
        assigned = message_owners.assign(connection, session_id, is_new=not claimed.events)
        changed |= assigned.changed
        copies = assigned.surplus
        if read.is_correcting or merged.edited:
            copies += corrections.counted_twice(connection, session_id)
        for other in _withdraw(connection, copies):
            changed |= message_owners.assign(connection, other).changed
        if read.is_correcting:
            kept.enter_context(subjects.keeping_judgments(connection, [*changed]))
            windows.keep_answers(connection, [*changed])
        for each in changed:
            start = merged.first_position if changed == {session_id} else 0
            found = turns.of_session(connection, each, start)
            is_own = each == session_id
            key = read.transcript.session_key if is_own else sessions.key_of(connection, each)
            session = ChangedSession(each, key, found, not start)
            for stage in stages.values():
                stage.session_changed(connection, session)


def _withdraw(connection: Connection, message_ids: list[str]) -> set[int]:
    """Takes the messages out of the registers, and returns their sessions."""
    retired = corrections.withdraw(connection, message_ids) if message_ids else []
    withdraw_evidence(connection, [subject_id for subject_id, _ in retired])
    return {session_id for _, session_id in retired}


def _place(
    connection: Connection, settings: Settings, session: Claimed, transcript: Transcript
) -> None:
    """Gives the session its product. It keeps one while its directory is the same, since the
    checkout may have been deleted since."""
    directory = session_directory(transcript.directories)
    if session.has_product and directory in (None, session.directory):
        return
    product = products.of_directory(connection, directory, transcript.remote, settings.user_home)
    product_id = products.ensure(connection, product.name)
    sessions.place(connection, session.id, directory, product_id, product.reason)
