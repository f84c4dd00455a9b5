"""Starting a pass and seeing it through: what every command that does work has in common."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from oko.lake.discovery import Discovery
from oko.model.declaration import HOW_TO_CHOOSE, chosen_service
from oko.model.health import health_path, write_health_copy
from oko.model.prices import require_price
from oko.model.services import Service
from oko.processes import Process
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.engine import passes, sweep
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import queue_of
from oko_actors.pipelines import PIPELINES
from oko_actors.stages import QUESTIONS, STAGES, load_questions
from oko_actors.stages.intake import plan_files
from oko_api.filters import Filters
from oko_api.operations.connection import scope_of
from oko_api.operations.fleet.backend import backend_for
from oko_api.operations.fleet.waiting import OnProgress, Waiter, standing_routes
from oko_api.operations.sessions.indexing import (
    IntakePlan,
    IntakeReport,
    intake_report,
    plan_intake,
)
from oko_store.database import Connection
from oko_store.fleet.jobs import INTAKE
from oko_store.fleet.passes import NewPass, Pass
from oko_store.judging import health
from oko_store.scope import Scope

_FOLLOW_SECONDS = 3


@dataclass(frozen=True)
class PassRequest:
    """A pass as a command asks for it."""

    command: str
    stages: list[str]
    filters: Filters
    message_id: str | None = None
    limit: int | None = None
    files: Discovery | None = None
    """What intake reads, in place of every source."""
    rejudge: bool = False
    max_tokens: int | None = None
    max_cost: float | None = None
    routine: str | None = None
    unattended: bool = False
    """Nobody typed it, so the daily budget pays."""

    @classmethod
    def of(cls, command: str, filters: Filters, **others: Any) -> Self:
        return cls(command, PIPELINES[command], filters, **others)

    @property
    def questions(self) -> list[str]:
        return [stage for stage in self.stages if stage in QUESTIONS]

    def check_limits(self, service: Service | None) -> None:
        if service and self.questions and self.max_cost is not None:
            require_price(service, "--max-cost")

    def as_new_pass(self, scope: Scope, service: Service | None) -> NewPass:
        return NewPass(
            command=self.command,
            stages=self.stages,
            scope=replace(scope, message_id=self.message_id),
            job_limit=self.limit,
            rejudge=self.rejudge,
            max_tokens=self.max_tokens,
            max_cost=self.max_cost,
            routine=self.routine,
            unattended=self.unattended,
        ).asking(service)


@dataclass(frozen=True)
class EndedPass:
    backend: Backend
    work: Pass
    intake: IntakePlan
    service: Service | None

    def report_intake(self, connection: Connection) -> IntakeReport:
        return intake_report(connection, self.backend.settings, self.intake, self.work.id)


@dataclass(frozen=True)
class Detached:
    pass_id: str


@contextmanager
def run_pass(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> Iterator[EndedPass]:
    """Runs the pass to its end, and yields with the registers still open for its report."""
    service = _service_for(settings, request)
    with backend_for(settings) as backend:
        sweep.recover(backend)
        work, intake = _start(backend, request, service, Process.current())
        work = Waiter(backend, work.id, on_progress).wait()
        if service:
            work = replace(work, refusal=work.refusal or _copy_health(backend))
        yield EndedPass(backend, work, intake, service)


@contextmanager
def after_pass(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> Iterator[tuple[EndedPass, Connection]]:
    """Runs the pass to its end, and yields it with one transaction for its report."""
    with (
        run_pass(settings, request, on_progress) as ended,
        ended.backend.database.transaction() as connection,
    ):
        yield ended, connection


def detach(settings: Settings, request: PassRequest) -> Detached:
    service = _service_for(settings, request)
    if request.questions and service is None:
        raise Refusal(HOW_TO_CHOOSE)
    model_route = service.route if service else None
    needed = {str(STAGES[name].route(settings.host, model_route)) for name in request.stages}
    with backend_for(settings) as backend:
        sweep.recover(backend)
        if missing := sorted(map(queue_of, _unserved(backend, needed))):
            raise Refusal(
                f"no running worker can take this pass's {' and '.join(missing)} jobs; start "
                "`oko workers run` on this host with the same model service. In a terminal, "
                "the command runs its own workers unless it is given --detach"
            )
        return Detached(_start(backend, request, service, None)[0].id)


def _unserved(backend: Backend, routes: set[str]) -> set[str]:
    """Returns the routes that no standing worker takes, after a moment to follow a new model."""
    deadline = time.monotonic() + _FOLLOW_SECONDS
    while (served := backend.database.run(standing_routes)) and not routes <= served:
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    return routes - served


def _service_for(settings: Settings, request: PassRequest) -> Service | None:
    """Returns the model to ask, if any. Refuses a broken definition, which workers only log."""
    if not request.questions:
        return None
    load_questions(settings.home)
    service = chosen_service(settings)
    request.check_limits(service)
    return service


def _start(
    backend: Backend, request: PassRequest, service: Service | None, waiter: Process | None
) -> tuple[Pass, IntakePlan]:
    filters, settings = request.filters, backend.settings
    if INTAKE not in request.stages or request.routine:
        scope = backend.database.run(lambda connection: scope_of(connection, filters))
        return passes.start(backend, request.as_new_pass(scope, service), waiter), IntakePlan()
    intake = plan_intake(backend.database, settings, filters, request.files)
    new_pass = request.as_new_pass(
        Scope(intake.session_key, filters.product, filters.since), service
    )
    plan = partial(plan_files, host=settings.host, found=intake.found, changed=intake.changed)
    return passes.start(backend, new_pass, waiter, plan), intake


def _copy_health(backend: Backend) -> str | None:
    """Writes the local copy of judge health, which another host may have observed.

    Returns the cause if that fails.
    """
    try:
        if observed := backend.database.run(health.latest):
            write_health_copy(backend.settings, observed)
    except OSError as error:
        return f"{health_path(backend.settings)} could not be written: {error.strerror}"
    return None
