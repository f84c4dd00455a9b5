"""`oko tasks verify` and `oko tasks control`: the passes that end in verdicts."""

from dataclasses import dataclass, replace

from oko.fields import Record
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Id, PassFilters, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.coverage import PendingCause, coverage_of
from oko_api.operations.naming import task_named
from oko_store.database import Connection
from oko_store.fleet.passes import Pass
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.tasks import control, task_lists
from oko_store.tasks.audit import ReadingCoverage, unread_in
from oko_store.tasks.task_lists import Task


@dataclass(frozen=True)
class VerifyReport:
    pass_id: str
    tasks: list[Task]
    """Those that this pass judged, or the one that was named."""
    judged: int
    states: dict[str, int]
    pending: int
    causes: list[PendingCause]
    coverage: ReadingCoverage
    usage: dict[str, Usage]
    refusal: str | None


@dataclass(frozen=True)
class ControlReport(VerifyReport):
    state: str
    stage: str | None
    reading: Record
    failures: list[Record]


@operation("tasks.verify")
def verify_request(
    settings: Settings, filters: PassFilters, id: Id | None = None, rejudge: bool = False
) -> PassRequest:
    """Judge one task again, or each that has no current verdict."""
    message_id = None
    if id is not None:
        with registers(settings) as connection:
            named = task_named(connection, id)
            named = task_named(connection, named.part_of) if named.part_of else named
            if named.message_id is None:
                raise Refusal(
                    f"no model judges {named.id}; `oko tasks show {named.id}` says what it needs"
                )
            if scope_of(connection, filters).session_key not in (None, named.session_key):
                raise Refusal(f"{named.id} is a task of {named.session_key}; leave out --session")
        filters, message_id = Filters(named.session_key), named.message_id
    return PassRequest.of("tasks verify", filters, message_id=message_id, rejudge=rejudge)


@operation("tasks.control")
def control_request(filters: PassFilters) -> PassRequest:
    """Index, read, derive and verify."""
    return PassRequest.of(control.CONTROL, filters)


def verify(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> VerifyReport:
    with run_pass(settings, request, on_progress) as ended:
        return ended.backend.database.run(lambda connection: _report(connection, ended.work))


def run_control(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> ControlReport:
    with after_pass(settings, request, on_progress) as (ended, connection):
        control.keep(connection, ended.work.id)
        kept, report = control.get(connection, ended.work.id), _report(connection, ended.work)
    assert kept is not None
    refusal = report.refusal or next((failure["cause"] for failure in kept.failures), None)
    return ControlReport(
        **vars(replace(report, refusal=refusal)),
        state=ended.work.state,
        stage=kept.stage,
        reading=kept.reading,
        failures=kept.failures,
    )


def _report(connection: Connection, work: Pass) -> VerifyReport:
    judged = set(task_lists.judged_since(connection, work.scope, work.started_at))
    found = task_lists.newest_first(connection, work.scope)
    tasks = [task for task in found if work.message_id or task.id in judged]
    verdicts, refusal = coverage_of(connection, work.scope).verdict, work.refusal
    if work.message_id and verdicts.pending and work.state == "done":
        causes = [task.pending_cause for task in tasks] + [verdicts.causes[0].cause]
        refusal = refusal or f"the task is not judged yet: {next(filter(None, causes))}"
    return VerifyReport(
        pass_id=work.id,
        tasks=tasks,
        judged=len(judged),
        states=task_lists.count_by_state(connection, work.scope),
        pending=verdicts.pending,
        causes=verdicts.causes,
        coverage=unread_in(connection, replace(work.scope, message_id=None)),
        usage=calls.usage(connection, work.id),
        refusal=refusal,
    )
