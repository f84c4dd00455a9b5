"""The pass that gives defects their shapes, and mechanism tasks their owners."""

from dataclasses import dataclass

from oko.labels import OPEN_TASK_STATES
from oko.questions.shape import Shape
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.declaration import Id, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.coverage import PendingCause, coverage_of
from oko_store.fleet import passes
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task


@dataclass(frozen=True)
class Reconciliation:
    pass_id: str
    shaped: int
    """Defects that this pass gave a shape."""
    unshaped: int
    causes: list[PendingCause]
    tasks: list[Task]
    """The open mechanism tasks, each with its owner or why it has none."""
    pending: int
    usage: dict[str, Usage]
    refusal: str | None


@operation("shapes.reconcile")
def reconcile_request(product: Id | None = None) -> PassRequest:
    """Give defects their shapes, and mechanism tasks their owners."""
    return PassRequest.of("shapes reconcile", Filters(product=product))


def reconcile(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> Reconciliation:
    with after_pass(settings, request, on_progress) as (ended, connection):
        work = ended.work
        found = task_lists.newest_first(connection, work.scope, OPEN_TASK_STATES)
        tasks = [task for task in found if task.message_id is None]
        pending = [
            f"{task.id} is waiting: {task.pending_cause}" for task in tasks if task.pending_cause
        ]
        answered = passes.ended_jobs(connection, work.id, [Shape.name], "done")
        unshaped = coverage_of(connection, work.scope).shape
        return Reconciliation(
            pass_id=work.id,
            shaped=sum(bool(job.result) for job in answered),
            unshaped=unshaped.pending,
            causes=unshaped.causes,
            tasks=tasks,
            pending=len(pending),
            usage=calls.usage(connection, work.id),
            refusal=work.refusal or next(iter(pending), None),
        )
