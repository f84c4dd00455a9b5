"""Deciding which files a pass reads, and reporting what came of them."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from oko.lake.discovery import Discovery, SourceFile, Unread, discover, discover_native
from oko.lake.naming import session_named
from oko.lake.timeline import LAKE
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.intake.actor import job_input
from oko_api.filters import Filters
from oko_store import passes, sessions, sources
from oko_store.database import Connection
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


def plan_intake(connection: Connection, settings: Settings, filters: Filters) -> IntakePlan:
    found, session_key = discover(settings), None
    if filters.session is not None:
        session_key, found = _named(connection, settings, found, filters.session)
    elif filters.since:
        # An event is never newer than the file that holds it.
        found.files = [f for f in found.files if f.modified >= filters.since.timestamp()]
    stamps = sources.stamps(connection, settings.host)
    changed = [file for file in found.files if stamps.get(str(file.path)) != file.stamp]
    changed.sort(key=lambda file: file.modified, reverse=True)
    return IntakePlan(found, {str(file.path): job_input(file) for file in changed}, session_key)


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


def _named(
    connection: Connection, settings: Settings, found: Discovery, name: str
) -> tuple[str, Discovery]:
    """The session's key and its files: the Lake's and the live ones, on top of what is stored."""
    if any(file.reader == LAKE for file in found.files) or settings.lake_data:
        live = discover_native(settings)
        found = Discovery(found.roots + live.roots, found.files + live.files)
    known = sources.session_keys(connection, settings.host)
    keys = {file: known.get(str(file.path)) or _key_of(file, name) for file in found.files}
    key = session_named(name, {*filter(None, keys.values()), *sessions.keys_like(connection, name)})
    return key, Discovery(found.roots, [file for file in found.files if keys[file] == key])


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
