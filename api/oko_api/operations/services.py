"""Oko's own Postgres and Redis."""

from dataclasses import dataclass, replace

from oko.settings import Settings
from oko_workers.judge.server import JudgeServer
from oko_workers.services.embedded import Services, ServiceStatus


@dataclass(frozen=True)
class ServicesReport:
    postgres: ServiceStatus
    redis: ServiceStatus


def services_status(settings: Settings) -> ServicesReport:
    """Starts nothing."""
    services = Services(settings)
    return ServicesReport(services.status("postgres"), services.status("redis"))


def stop_services(settings: Settings) -> ServicesReport:
    """The demo's too, which looking around in its home starts."""
    for home in (settings.home, settings.demo_home):
        Services(replace(settings, home=home)).stop()
        JudgeServer(replace(settings, home=home)).stop()
    return services_status(settings)
