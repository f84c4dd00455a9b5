"""Reaching Postgres and Redis, for operations that move jobs."""

from contextlib import AbstractContextManager

from oko.settings import Settings
from oko_actors.engine.backend import Backend
from oko_actors.engine.connecting import open_backend
from oko_actors.stages import STAGES
from oko_workers.services.embedded import Services


def backend_for(settings: Settings) -> AbstractContextManager[Backend]:
    services = Services(settings)
    return open_backend(settings, STAGES, services.url("postgres"), services.url("redis"))
