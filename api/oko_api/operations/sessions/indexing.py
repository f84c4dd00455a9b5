"""Deciding which files a pass reads, and reporting what came of them."""

import time
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from oko.lake.archive import ArchivedSession, archive_path, read_archived
from oko.lake.command import LakeCommand
from oko.lake.discovery import Discovery, SourceFile, Unread, discover, discover_everywhere, key_of
from oko.lake.timeline import LAKE
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.registers.exclusions import leave_out, refuse_excluded
from oko_actors.registers.transcripts import store
from oko_actors.stages import STAGES
from oko_actors.stages.intake import changed_files
from oko_api.filters import Filters
from oko_api.operations.connection import session_among
from oko_api.operations.sessions.misreads import ReadWarning, read_warnings
from oko_store.database import Connection, Database
from oko_store.fleet import passes
from oko_store.sessions import sources
from oko_store.sessions.sources import Source


@dataclass(frozen=True)
class IntakePlan:
    found: Discovery = field(default_factory=Discovery)
    changed: dict[str, str] = field(default_factory=dict)
    """Each job's input, by path."""
    session_key: str | None = None


@dataclass(frozen=True)
class EditedSession:
    session_key: str
    events: int
    """How many now read differently in its transcript. Their old text is still stored."""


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
    warnings: list[ReadWarning]
    superseded: list[EditedSession]
    excluded: int
    """How many of the files read were left out, as being of an excluded folder or product."""


def plan_intake(
    database: Database, settings: Settings, filters: Filters, found: Discovery | None
) -> IntakePlan:
    """Chooses the files that a pass reads. `found` replaces discovery, if it is given."""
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
    paths = {str(file.path) for file in plan.found.files}
    set_aside = sources.with_lines_set_aside(connection, settings.host, paths)
    ended = {job.subject for job in done + failed}
    skipped = [path for path in plan.changed if path not in ended]
    edited: Counter[str] = Counter()
    for job in done:
        if job.result and job.result.get("superseded"):
            edited[job.result["sessionKey"]] += job.result["superseded"]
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
        warnings=read_warnings(connection, settings.host, paths.__contains__),
        superseded=[EditedSession(key, events) for key, events in sorted(edited.items())],
        excluded=sum("excluded" in job.result for job in done if job.result),
    )


def find_session(database: Database, settings: Settings, name: str) -> tuple[str, Discovery]:
    """Returns a session's key and files, and stores what only the Lake's archive has of it."""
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
        key = archived.session_key
        database.run(lambda connection: refuse_excluded(connection, settings, key))
        return key, Discovery(found.roots)
    database.run(lambda connection: refuse_excluded(connection, settings, key))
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
    """Reads a session from the Lake, which takes an exact id and answers for any runtime."""
    archived = read_archived(lake, name.partition(":")[2] or name)
    return archived if archived and name in (archived.session_key, archived.session_id) else None


def _store(database: Database, settings: Settings, archived: ArchivedSession) -> None:
    file = SourceFile(archived.path, LAKE, stamp="", size=0, modified=time.time())

    def keep(connection: Connection) -> None:
        if not leave_out(connection, settings, file, deepcopy(archived)):
            store(connection, settings, STAGES, file, archived)

    database.run(keep)
