"""The record that a control pass leaves."""

from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.documents import document
from oko.fields import Record
from oko.text import counted
from oko_store.database import Connection, first_row
from oko_store.fleet import passes
from oko_store.fleet.passes import Pass
from oko_store.sessions import messages
from oko_store.tasks.audit import unread_in

CONTROL = "tasks control"


@dataclass(frozen=True)
class Control:
    pass_id: str
    stage: str | None
    """The one that it ended in."""
    reading: Record
    coverage: Record
    failures: list[Record]


def keep(connection: Connection, pass_id: str) -> None:
    """Call it once the pass has ended, and again if answers land after that."""
    work = passes.get(connection, pass_id)
    if work is None or work.command != CONTROL:
        return
    failures, coverage = _failures(connection, work), unread_in(connection, work.scope)
    reading = {
        "read": messages.read_in(connection, work.id),
        "refusal": next((f["cause"] for f in failures if f["stage"] == "reading"), None),
        "answers": work.answers,
    }
    if coverage.remaining and work.state != "capped":
        cause = f"{counted(coverage.remaining, 'operator message')} still unread"
        cause += f": {coverage.refusal}" if coverage.refusal else ""
        failures.append({"stage": "coverage", "subject": None, "cause": cause})
    connection.execute("DELETE FROM oko_control_passes WHERE pass_id = %s", (work.id,))
    connection.execute(
        "INSERT INTO oko_control_passes VALUES (%s, %s, %s, %s, %s)",
        (work.id, work.stage, *(Jsonb(document(part)) for part in (reading, coverage, failures))),
    )


def get(connection: Connection, pass_id: str) -> Control | None:
    query = "SELECT * FROM oko_control_passes WHERE pass_id = %s"
    return first_row(connection, Control, query, (pass_id,))


def _failures(connection: Connection, work: Pass) -> list[Record]:
    failed = passes.failed_jobs(connection, work.id)
    failures = [{"stage": job.kind, "subject": job.subject, "cause": job.cause} for job in failed]
    if work.refusal and all(job.cause != work.refusal for job in failed):
        failures.append({"stage": work.stage, "subject": None, "cause": work.refusal})
    return failures
