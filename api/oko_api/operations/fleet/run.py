"""`oko run`: index every source, ask every question, and report."""

from dataclasses import dataclass, replace
from datetime import datetime

from oko.labels import OPEN_DEFECT_STATES, UNFINISHED, UNPROVEN
from oko.lake.discovery import files_named
from oko.model.declaration import HOW_TO_CHOOSE
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.engine.passes import queue
from oko_actors.pipelines import JUDGING, PIPELINES
from oko_actors.registers import notifications
from oko_actors.registers.exclusions import covering_live
from oko_actors.stages import QUESTIONS
from oko_api.filters import Filters
from oko_api.operations.connection import product_named, readers_of, registers
from oko_api.operations.declaration import PassFilters, operation
from oko_api.operations.defects.one_offs import OneOffReport, one_off_report
from oko_api.operations.fleet.starting import EndedPass, PassRequest, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.coverage import Coverage, coverage_of
from oko_api.operations.sessions.indexing import IntakeReport
from oko_store.database import Connection
from oko_store.defects import defect_lists, reflections, shapes
from oko_store.defects.defect_lists import Defect
from oko_store.defects.shapes import ShapeEntry
from oko_store.fleet import passes
from oko_store.fleet.jobs import INTAKE
from oko_store.fleet.passes import EndedJob, Pass
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.reports import earlier_sessions
from oko_store.sessions import forgetting
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task


@dataclass(frozen=True)
class RunReport:
    pass_id: str
    service: str | None
    since: datetime | None
    unfinished: list[Task]
    """The tasks in scope that are not done, except those that only lack proof."""
    unproven: int
    tasks: dict[str, int]
    shapes: list[ShapeEntry]
    """The repeated ones with an open instance, and any whose mechanism task is open."""
    defects: list[Defect]
    """The open ones in scope, newest first, whichever pass found them."""
    new_defects: list[str]
    pending_defects: list[str]
    """Open ones that are left out, because their evidence has changed since they were judged."""
    one_offs: OneOffReport
    judged: dict[str, int]
    """What this pass judged, by question. A review judges tasks and messages too."""
    usage: dict[str, Usage]
    small_local_judge: bool
    coverage: Coverage
    intake: IntakeReport
    failures: list[EndedJob]
    """The jobs that failed, each named in its cause. Unread files are under `intake`."""
    complete: bool
    refusal: str | None
    judged_before_reviews: int
    """The sessions in scope with turns that only `--rejudge` will review."""


@operation("run")
def run_request(filters: PassFilters, judge: bool = True, rejudge: bool = False) -> PassRequest:
    """Index, and ask every question about what is new."""
    return PassRequest("run", PIPELINES["run"] if judge else [INTAKE], filters, rejudge=rejudge)


def run(settings: Settings, request: PassRequest, on_progress: OnProgress | None) -> RunReport:
    with run_pass(settings, request, on_progress) as ended:
        report = run_report(ended)
        if request.questions and not report.service:
            return replace(report, complete=False, refusal=report.refusal or HOW_TO_CHOOSE)
        if not (request.questions or report.complete):
            queue(
                ended.backend, replace(request, stages=JUDGING).as_new_pass(ended.work.scope, None)
            )
        return report


def judge_unattended(settings: Settings, session: str) -> None:
    """Indexes and judges one session under the daily budget, unless it is to be left alone."""
    if session not in files_named(settings, session):  # it was closed before its first prompt
        return
    with registers(settings) as connection:
        if session in forgetting.keys(connection) or covering_live(connection, settings, session):
            return
    request = PassRequest.of("run", Filters(session=session), unattended=True)
    with run_pass(settings, request, None) as ended:
        with registers(settings) as connection:
            notifications.tell_of_new(connection, settings)
        if ended.work.refusal and ended.work.state != "capped":
            raise Refusal(ended.work.refusal)


def run_report(ended: EndedPass) -> RunReport:
    work, scope, settings = ended.work, ended.work.scope, ended.backend.settings
    with readers_of(ended.backend.database) as read:
        open_defects = read.start(defect_lists.newest_first, scope, OPEN_DEFECT_STATES)
        unfinished = read.start(task_lists.newest_first, scope, [UNFINISHED])
        one_offs = read.start(one_off_report, settings, scope)
        ranked = read.start(shapes.ranked, scope)
        by_outcome = read.start(task_lists.count_by_outcome, scope)
        indexed, covered = read.start(ended.report_intake), read.start(coverage_of, scope)
        judged, usage = read.start(_judged, work), read.start(calls.usage, work.id)
        failed = read.start(passes.failed_jobs, work.id)
        earlier = read.start(earlier_sessions.count, scope)
        refusal = read.start(_refusal, work).result()
    found, outcomes, repairs = open_defects.result(), by_outcome.result(), one_offs.result()
    intake, coverage = indexed.result(), covered.result()
    defects = [defect for defect in found if not defect.pending]
    pending = coverage.pending + repairs.pending_sessions
    return RunReport(
        pass_id=work.id,
        service=work.service,
        since=work.since,
        unfinished=unfinished.result(),
        unproven=outcomes[UNPROVEN],
        tasks=task_lists.by_state(outcomes),
        shapes=[
            shape
            for shape in ranked.result()
            if (shape.repeated and shape.open_instances) or shape.task_state == "ready"
        ],
        defects=defects,
        new_defects=[defect.id for defect in defects if defect.recorded_at >= work.started_at],
        pending_defects=[defect.id for defect in found if defect.pending],
        one_offs=repairs,
        judged=judged.result(),
        usage=usage.result(),
        small_local_judge=bool(ended.service and ended.service.is_small_local),
        coverage=coverage,
        intake=intake,
        failures=[job for job in failed.result() if job.kind != INTAKE],
        complete=work.state == "done" and not (pending or intake.unread or refusal),
        refusal=refusal,
        judged_before_reviews=earlier.result(),
    )


def _judged(connection: Connection, work: Pass) -> dict[str, int]:
    answered = passes.ended_jobs(connection, work.id, list(QUESTIONS), "done")
    return {q: sum(job.kind == q and bool(job.result) for job in answered) for q in QUESTIONS} | {
        "reflection": reflections.count_judged_since(connection, work.scope, work.started_at),
        "verdict": len(task_lists.judged_since(connection, work.scope, work.started_at)),
    }


def _refusal(connection: Connection, work: Pass) -> str | None:
    """A product is checked only now, since the pass itself may have indexed its first session."""
    try:
        if work.product is not None:
            product_named(connection, work.product)
    except NotFound as unknown:
        return str(unknown)
    return work.refusal
