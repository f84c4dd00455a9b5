"""Running a standing fleet, and Oko's own Postgres and Redis."""

import sys
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from oko.labels import QUEUES
from oko.model.embedded.service import JudgeServer
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.fleet.backend import backend_for
from oko_api.operations.fleet.connections import this_oko
from oko_workers.fleet import Fleet, WorkerOptions
from oko_workers.services import units
from oko_workers.services.embedded import Services, ServiceStatus


def run_workers(
    settings: Settings,
    processes: int,
    threads: int,
    queues: Sequence[str],
    stop: threading.Event,
    beside: AbstractContextManager[object] | None = None,
) -> None:
    """Runs until `stop` is set, then lets the calls in flight finish.

    `beside` is entered once the workers are started, and left before they are stopped.
    """
    with backend_for(settings):  # refuses a bad address here, once, instead of in every worker
        pass
    services = Services(settings)
    options = WorkerOptions(
        database_url=services.url("postgres"),
        redis_url=services.url("redis"),
        queues=list(queues or QUEUES),
        threads=threads,
        standing=True,
        grace_seconds=settings.limits.reply_seconds,
    )
    fleet = Fleet(settings, [options] * processes, log_file=None)
    with services.kept_alive(), fleet, beside or nullcontext():
        while not stop.wait(0.2):
            if services.were_stopped():
                fleet.stop(at_once=True)
                raise Refusal("Oko's services were stopped, so the workers have stopped too")
            fleet.tend()


@dataclass(frozen=True)
class ServicesReport:
    postgres: ServiceStatus
    redis: ServiceStatus


def services_status(settings: Settings) -> ServicesReport:
    """Reports whether Postgres and Redis are running, and starts neither."""
    services = Services(settings)
    return ServicesReport(services.status("postgres"), services.status("redis"))


def stop_services(settings: Settings) -> ServicesReport:
    """Stops Oko's own services and its embedded judge, and those of the demo's home."""
    for home in (settings.home, settings.demo_home):
        Services(replace(settings, home=home)).stop()
        JudgeServer(replace(settings, home=home)).stop()
    return services_status(settings)


def service_unit(settings: Settings, kind: str | None) -> str:
    is_launchd = kind == "launchd" if kind else sys.platform == "darwin"
    return (units.launchd_unit if is_launchd else units.systemd_unit)(settings, this_oko())
