"""Reads one transcript file into its session, in one transaction."""

from datetime import UTC, datetime
from pathlib import Path

from oko.fields import Record
from oko.lake.discovery import SourceFile, source_file
from oko.lake.transcript import Transcript
from oko.products import resolve_product
from oko.questions.catalogue import QUESTIONS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.intake.merge import merge
from oko_actors.workplace import Workplace
from oko_store import jobs, message_owners, products, sessions, sources, subjects, turns
from oko_store.database import Connection
from oko_store.jobs import Job

_READS = 3


class _ChangedUnderRead(Exception):
    pass


def job_input(file: SourceFile) -> str:
    """With the stamp in it, a pass never shares the job of an older state of the file."""
    return f"{file.reader} {file.stamp}"


def read_transcript(place: Workplace, job: Job) -> None:
    path, reader = Path(job.subject), job.input.partition(" ")[0]
    for reads_left in reversed(range(_READS)):

        def read(connection: Connection, is_last: bool = not reads_left) -> None:
            file = source_file(path, reader)
            result = _read(connection, place.settings, file)
            now = source_file(path, reader)
            # A live session may never hold still. What was read of a file that only grew is
            # sound, and its old stamp makes the next pass read the rest.
            if now != file and not (is_last and now.size > file.size):
                raise _ChangedUnderRead
            jobs.end(connection, job, result)

        try:
            place.database.run(read)
            return
        except _ChangedUnderRead:
            continue
        except OSError as error:
            raise Refusal(f"{path} cannot be read: {error.strerror or error}") from None
        except Refusal as refusal:
            raise Refusal(f"{path} cannot be read: {refusal}") from None
    raise Refusal(f"{path} was rewritten during each of {_READS} reads; run again when it is quiet")


def _read(connection: Connection, settings: Settings, file: SourceFile) -> Record:
    transcript = file.open()
    source_id = sources.claim(connection, settings.host, str(file.path), file.origin)
    session = sessions.claim(connection, transcript.session_key, transcript.runtime)
    added = merge(connection, transcript, file.origin, session.id, source_id)
    if not added and not session.events:  # bookkeeping alone is not a conversation
        sessions.discard(connection, session.id)
        sources.record_read(connection, source_id, None, file.stamp, transcript.tally)
        return {"events": 0}
    sources.record_read(connection, source_id, session.id, file.stamp, transcript.tally)
    sessions.recount(connection, session.id, datetime.fromtimestamp(file.modified, UTC))
    for changed in message_owners.assign(connection, session.id):
        _refresh_subjects(connection, changed)
    # Last, because a product's row is shared and stays locked until the commit.
    _place(connection, settings, session, transcript)
    return {"sessionKey": transcript.session_key, "events": added}


def _refresh_subjects(connection: Connection, session_id: int) -> None:
    found = turns.of_session(connection, session_id)
    last = next((turn.message_id for turn in found if turn.is_last), None)
    for name, question in QUESTIONS.items():
        fingerprints = {turn.message_id: question.fingerprint(turn) for turn in found}
        still_open = last if question.waits_for_closed_work else None
        subjects.refresh(connection, name, session_id, fingerprints, still_open)


def _place(
    connection: Connection, settings: Settings, session: sessions.Claimed, transcript: Transcript
) -> None:
    """A product stands while the directory does: its checkout may have been deleted since."""
    directory = max(transcript.directories, key=transcript.directories.__getitem__, default=None)
    if session.has_product and directory in (None, session.directory):
        return
    product = resolve_product(directory, transcript.remote, settings.user_home)
    product_id = products.ensure(connection, product.name)
    sessions.place(connection, session.id, directory, product_id, product.reason)
