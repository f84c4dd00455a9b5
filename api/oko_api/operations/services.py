"""Oko's own Postgres and Redis."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from oko.settings import Settings
from oko_workers.judge.server import JudgeServer
from oko_workers.services import units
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


def service_unit(settings: Settings, kind: str | None) -> str:
    program = Path(shutil.which(sys.argv[0]) or sys.argv[0]).absolute()
    is_launchd = kind == "launchd" if kind else sys.platform == "darwin"
    return (units.launchd_unit if is_launchd else units.systemd_unit)(settings, program)
