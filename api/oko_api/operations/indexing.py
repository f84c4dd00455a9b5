"""Deciding which files a pass reads, and reporting what came of them."""

from dataclasses import dataclass, field
from pathlib import Path

from oko.lake.discovery import Discovery, Unread, discover
from oko.settings import Settings
from oko_actors.intake.hosts import changed_files
from oko_api.filters import Filters
from oko_api.operations.named_session import find_session
from oko_store import passes, sources
from oko_store.database import Connection, Database
from oko_store.sources import Source


@dataclass(frozen=True)
class IntakePlan:
    found: Discovery = field(default_factory=Discovery)
    changed: dict[str, str] = field(default_factory=dict)
    """Each job's input, by path."""
    session_key: str | None = None


@dataclass(frozen=True)
class IntakeReport:
    roots: list[Path]
    files: int
    read: int
    unchanged: int
    events: int
    """How many were new."""
    rejected: int
    pending: int
    """Last records that are still being written."""
    set_aside: list[Source]
    unread: list[Unread]


def plan_intake(
    database: Database, settings: Settings, filters: Filters, found: Discovery | None
) -> IntakePlan:
    """`found` is what to read, where the command has chosen that itself."""
    session_key = None
    if filters.session is not None:
        session_key, found = find_session(database, settings, filters.session)
    elif found is None:
        found = discover(settings)
        if filters.since:  # an event is never newer than the file that holds it
            found.files = [f for f in found.files if f.modified >= filters.since.timestamp()]
    return IntakePlan(found, changed_files(database, settings.host, found), session_key)


def intake_report(
    connection: Connection, settings: Settings, plan: IntakePlan, pass_id: str
) -> IntakeReport:
    done, failed = (
        passes.ended_jobs(connection, pass_id, ["intake"], s) for s in ("done", "failed")
    )
    paths = [str(file.path) for file in plan.found.files]
    set_aside = sources.with_lines_set_aside(connection, settings.host, paths)
    ended = {job.subject for job in done + failed}
    skipped = [path for path in plan.changed if path not in ended]
    return IntakeReport(
        roots=plan.found.roots,
        files=len(paths),
        read=len(done),
        unchanged=len(paths) - len(plan.changed),
        events=sum(job.result["events"] for job in done if job.result),
        rejected=sum(source.rejected for source in set_aside),
        pending=sum(source.pending for source in set_aside),
        set_aside=set_aside,
        unread=[Unread(job.subject, job.cause or "") for job in failed]
        + [Unread(path, f"{path} was not read before the pass ended") for path in skipped],
    )
