"""Reads one transcript file into its session, in one transaction."""

from pathlib import Path

from oko.lake.discovery import SourceFile, source_file
from oko.refusals import Refusal
from oko_actors.intake.storing import store
from oko_actors.workplace import Workplace
from oko_store.database import Connection, commit_lazily
from oko_store.fleet import jobs
from oko_store.fleet.jobs import Job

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
            commit_lazily(connection)  # whatever a crash loses of this is read again
            file = source_file(path, reader)
            result = store(connection, place.settings, file, file.open())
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
