"""`oko tasks derive`: which task carries each message, by its reading. It asks no model."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from oko.ledger import Entry, task_id, tasks_by_message
from oko.settings import Settings
from oko_actors.stages.derive import Derive
from oko_api.operations.declaration import Local, PassFilters, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.sessions.failed_sessions import (
    FailedSession,
    failed_sessions,
    refusal_of,
    runtime_of,
)
from oko_store.fleet.jobs import INTAKE
from oko_store.tasks import ledger
from oko_store.tasks.audit import ReadingCoverage, unread_in


@dataclass(frozen=True)
class DerivedCounts:
    sessions: int = 0
    messages: int = 0
    read: int = 0
    unread: int = 0
    unattached: int = 0
    """Read, sent before any task, and linked to nothing."""
    tasks: int = 0


@dataclass(frozen=True)
class DerivedTask:
    id: str
    session_key: str
    ordinal: int
    at: datetime | None
    messages: list[str]


@dataclass(frozen=True)
class Derivation:
    pass_id: str
    written: bool
    totals: DerivedCounts
    by_runtime: dict[str, DerivedCounts]
    tasks: list[DerivedTask]
    failed_sessions: list[FailedSession]
    coverage: ReadingCoverage
    refusal: str | None


@operation("tasks.derive")
def derivation_request(filters: PassFilters, write: Local[bool] = True) -> PassRequest:
    """Index, and store the tasks that the readings make."""
    return PassRequest("tasks derive", [INTAKE, Derive.name] if write else [INTAKE], filters)


def derive(settings: Settings, request: PassRequest, on_progress: OnProgress | None) -> Derivation:
    with after_pass(settings, request, on_progress) as (ended, connection):
        work = ended.work
        failed = failed_sessions(connection, ended)
        entries = ledger.entries_in(connection, work.scope)
        coverage = unread_in(connection, work.scope)
    left_out = {session.session_key for session in failed}
    tasks: list[DerivedTask] = []
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for key, group in groupby(entries, lambda entry: entry.session_key):
        if key not in left_out:
            session = list(group)
            tasks += _tasks_of(session)
            counts[runtime_of(key)].update(vars(_counts_of(session)))
    return Derivation(
        pass_id=work.id,
        written=Derive.name in work.stages and work.state in ("done", "failed"),
        totals=DerivedCounts(**sum(counts.values(), Counter())),
        by_runtime={runtime: DerivedCounts(**counts[runtime]) for runtime in sorted(counts)},
        tasks=tasks,
        failed_sessions=failed,
        coverage=coverage,
        refusal=refusal_of(failed) or work.refusal,
    )


def _tasks_of(session: list[Entry]) -> list[DerivedTask]:
    carried = defaultdict(list)
    for message_id, task in tasks_by_message(session).items():
        carried[task].append(message_id)
    opening = {task_id(entry.message_id): entry for entry in session if entry.opens_task}
    return [DerivedTask(t, e.session_key, e.ordinal, e.at, carried[t]) for t, e in opening.items()]


def _counts_of(session: list[Entry]) -> DerivedCounts:
    carried, read = tasks_by_message(session), [entry for entry in session if entry.kind]
    return DerivedCounts(
        sessions=1,
        messages=len(session),
        read=len(read),
        unread=len(session) - len(read),
        unattached=sum(e.message_id not in carried and not e.is_linked for e in read),
        tasks=sum(entry.opens_task for entry in session),
    )
