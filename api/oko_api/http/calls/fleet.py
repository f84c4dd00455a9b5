"""The fleet's state, its routines and its sources."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from oko.lake.listing import RuntimeSources, list_sources
from oko.settings import Settings
from oko_api.http.registry import operation
from oko_api.http.requests import Count, Given, Id, Name, Named, Nothing, Serial
from oko_api.operations.fleet import doctor, routines, status
from oko_api.operations.fleet.doctor import Diagnosis
from oko_api.operations.fleet.routines import Routine
from oko_api.operations.fleet.status import Status
from oko_api.operations.sessions import adoption
from oko_api.operations.sessions.adoption import Receipt
from oko_store.fleet.routines import Limits


class RoutineChange(Named):
    every_seconds: Count | None = None
    paused: bool | None = None


class LimitsChange(Given):
    daily_tokens: Serial | None = None
    keep_days: Annotated[int, Field(ge=0, le=36_500)] | None = None


class Adoption(Given):
    source: Name
    root: Id
    skip_malformed: bool = False


@operation("status")
def fleet_status(settings: Settings, given: Nothing) -> Status:
    """The queues, what has been judged, the judge's health and the workers."""
    return status.status(settings)


@operation("doctor")
def diagnose(settings: Settings, given: Nothing) -> Diagnosis:
    """Check the services, sources and model."""
    return doctor.diagnose(settings)


@operation("routines.list")
def list_routines(settings: Settings, given: Nothing) -> list[Routine]:
    """List the routines, each with its schedule and its last run."""
    return routines.list_routines(settings)


@operation("routines.set")
def change_routine(settings: Settings, given: RoutineChange) -> Routine:
    """Set a routine's schedule, pause it or resume it."""
    return routines.change_routine(settings, given.id, given.every_seconds, given.paused)


@operation("routines.limits")
def limits(settings: Settings, given: LimitsChange) -> Limits:
    """Set the limits that all routines share."""
    return routines.set_limits(settings, given.daily_tokens, given.keep_days)


@operation("lake.sources")
def sources(settings: Settings, given: Nothing) -> list[RuntimeSources]:
    """The runtimes that can be read on the server's machine."""
    return list_sources(settings)


@operation("lake.adopt")
def adopt(settings: Settings, given: Adoption) -> Receipt:
    """Adopt one discovered root, and answer once it is indexed."""
    return adoption.adopt(settings, given.source, Path(given.root), given.skip_malformed, None)
