"""Standing routines: their schedules, their limits, and running one by hand."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from oko.model.declaration import chosen_service
from oko.model.prices import require_price
from oko.refusals import NotFound
from oko.settings import Settings
from oko_actors.pipelines import ROUTINES
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Count, Dollars, Id, Serial, operation
from oko_store.database import Connection
from oko_store.fleet import passes, routines
from oko_store.fleet.passes import Pass
from oko_store.fleet.routines import Limits, Schedule


@dataclass(frozen=True)
class Routine(Schedule):
    command: str
    running: str | None
    """The id of its pass, while there is one."""
    last_run: Pass | None
    """The last that ended."""
    limits: Limits
    """Those that all routines share."""


@operation("routines.list")
def list_routines(settings: Settings) -> list[Routine]:
    """List the routines, each with its schedule and its last run."""
    with registers(settings) as connection:
        return routines_in(connection)


@operation("routines.set")
def change_routine(
    settings: Settings, id: Id, every_seconds: Count | None = None, paused: bool | None = None
) -> Routine:
    """Set a routine's schedule, pause it or resume it."""
    command_of(id)
    with registers(settings) as connection:
        routines.change(connection, id, every_seconds, paused)
        return next(routine for routine in routines_in(connection) if routine.name == id)


@operation("routines.limits")
def set_limits(
    settings: Settings,
    daily_tokens: Serial | None = None,
    keep_days: Annotated[int, Field(ge=0, le=36_500)] | None = None,
    daily_cost: Dollars | Literal["none"] | None = None,
) -> Limits:
    """Set the limits that all routines share."""
    cost = None if daily_cost == "none" else daily_cost
    if cost is not None and (service := chosen_service(settings)):
        require_price(service, "--daily-cost")
    with registers(settings) as connection:
        if daily_cost is not None:
            routines.set_daily_cost(connection, cost)
        routines.set_limits(connection, daily_tokens, keep_days)
        return routines.limits(connection)


def command_of(name: str) -> str:
    if name not in ROUTINES:
        raise NotFound(f"no routine is named {name}; Oko runs {', '.join(ROUTINES)}")
    return ROUTINES[name]


def routines_in(connection: Connection) -> list[Routine]:
    limits, found = routines.limits(connection), []
    for schedule in routines.schedules(connection):
        last = passes.last_of_routine(connection, schedule.name)
        running = last.id if last and not last.ended_at else None
        if running:
            last = passes.last_of_routine(connection, schedule.name, ended=True)
        command = command_of(schedule.name)
        found.append(
            Routine(
                **vars(schedule), command=command, running=running, last_run=last, limits=limits
            )
        )
    return found
