"""What the fleet is doing and what is left to do."""

from dataclasses import dataclass
from datetime import datetime

from oko.model.declaration import chosen_service
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.connection import registers
from oko_api.operations.declaration import operation
from oko_api.operations.judging.coverage import Coverage, coverage_of
from oko_store.database import Connection
from oko_store.fleet import delivery, workers
from oko_store.fleet.delivery import Depth
from oko_store.fleet.workers import Worker
from oko_store.judging import calls, health
from oko_store.judging.calls import Usage
from oko_store.scope import Scope


@dataclass(frozen=True)
class JudgeStatus:
    chosen: str | None
    declaration_refusal: str | None
    service: str | None = None
    """The one that was last observed, which need not be the one now chosen."""
    healthy: bool | None = None
    refusal: str | None = None
    observed_by: str | None = None
    observed_at: datetime | None = None


@dataclass(frozen=True)
class Status:
    queues: dict[str, Depth]
    coverage: Coverage
    judge: JudgeStatus
    workers: list[Worker]
    usage: dict[str, Usage]


@dataclass(frozen=True)
class FleetState:
    """The part of the status that is cheap enough to watch."""

    queues: dict[str, Depth]
    workers: list[Worker]


def fleet_state(settings: Settings) -> FleetState:
    with registers(settings) as connection:
        return FleetState(delivery.depths(connection), live_workers(connection, settings))


@operation("status")
def status(settings: Settings) -> Status:
    """The queues, what has been judged, the judge's health and the workers."""
    with registers(settings) as connection:
        return Status(
            queues=delivery.depths(connection),
            coverage=coverage_of(connection, Scope()),
            judge=_judge(connection, settings),
            workers=live_workers(connection, settings),
            usage=calls.usage(connection),
        )


def total_usage(settings: Settings) -> Usage:
    with registers(settings) as connection:
        return Usage.total(calls.usage(connection).values())


def live_workers(connection: Connection, settings: Settings) -> list[Worker]:
    local = workers.processes(connection, settings.host)
    ended = {name for name, process in local.items() if process.has_ended()}
    return [worker for worker in workers.alive(connection) if worker.id not in ended]


def local_workers(settings: Settings) -> list[Worker]:
    with registers(settings) as connection:
        return [each for each in live_workers(connection, settings) if each.host == settings.host]


@operation("tasks.judge")
def judge_status(settings: Settings) -> JudgeStatus:
    """The judge's health as it was last observed. It calls no model."""
    with registers(settings) as connection:
        return _judge(connection, settings)


def _judge(connection: Connection, settings: Settings) -> JudgeStatus:
    observed = health.latest(connection)
    fields = vars(observed) if observed else {}
    try:
        service = chosen_service(settings)
    except Refusal as refusal:
        return JudgeStatus(None, str(refusal), **fields)
    return JudgeStatus(service.name if service else None, None, **fields)
