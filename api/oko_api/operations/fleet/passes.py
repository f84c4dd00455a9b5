"""Looking at a pass, cancelling it, and running a routine's by hand."""

from dataclasses import dataclass, replace

from oko.model.declaration import chosen_service
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.engine import sweep
from oko_actors.engine.limiter import outage_of
from oko_actors.engine.passes import end_early
from oko_actors.engine.stage import judge_route
from oko_api.filters import Filters
from oko_api.operations.declaration import Id, operation
from oko_api.operations.fleet.backend import backend_for
from oko_api.operations.fleet.routines import command_of
from oko_api.operations.fleet.starting import PassRequest, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.naming import full_id
from oko_store.database import Connection
from oko_store.fleet import passes
from oko_store.fleet.passes import EndedJob, Pass
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.tasks import control
from oko_store.tasks.control import Control


@dataclass(frozen=True)
class PassDetail(Pass):
    jobs: dict[str, dict[str, int]]
    """Counts by stage, then by state."""
    failures: list[EndedJob]
    usage: dict[str, Usage]
    control: Control | None
    waiting_because: str | None = None
    """The outage or the rate limit that it is waiting out."""


@operation("passes.show")
def show_pass(settings: Settings, id: Id) -> PassDetail:
    """A pass's stages, jobs and failures. It is over once `endedAt` is set."""
    with backend_for(settings) as backend:
        sweep.recover(backend)
        work = backend.database.run(lambda connection: _detail(connection, id))
        if work.ended_at or not work.model_route:
            return work
        return replace(work, waiting_because=outage_of(backend, judge_route(work.model_route)))


def current_outage(settings: Settings) -> str | None:
    """Returns why the fleet is waiting for the chosen model service, if it is."""
    try:
        service = chosen_service(settings)
    except Refusal:  # the judge's status gives this cause
        return None
    with backend_for(settings) as backend:
        return outage_of(backend, judge_route(service.route)) if service else None


@operation("passes.cancel")
def cancel_pass(settings: Settings, id: Id) -> PassDetail:
    """Stop a pass. What was judged is kept."""
    with backend_for(settings) as backend:
        work = backend.database.run(lambda connection: _detail(connection, id))
        if not end_early(backend, work.id, "cancelled", "`oko passes cancel` ended it"):
            raise Refusal(f"{work.id} has already ended; `oko passes show {work.id}` says how")
        return backend.database.run(lambda connection: _detail(connection, id))


@operation("routines.run")
def routine_request(id: Id) -> PassRequest:
    """Run a routine now."""
    return PassRequest.of(command_of(id), Filters(), routine=id)


def run_to_end(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> PassDetail:
    with run_pass(settings, request, on_progress) as ended:
        return ended.backend.database.run(lambda connection: _detail(connection, ended.work.id))


def _detail(connection: Connection, name: str) -> PassDetail:
    work = passes.get(connection, full_id("pass", name))
    if work is None:
        raise NotFound(f"no pass is named {name}; `oko passes list` shows them")
    jobs: dict[str, dict[str, int]] = {stage: {} for stage in work.stages}
    for count in passes.job_counts(connection, work.id):
        jobs.setdefault(count.kind, {})[count.state] = count.jobs
    failures = passes.failed_jobs(connection, work.id)
    usage, kept = calls.usage(connection, work.id), control.get(connection, work.id)
    return PassDetail(**vars(work), jobs=jobs, failures=failures, usage=usage, control=kept)
