"""What most needs the operator's eye, and how much of the history that rests on."""

from dataclasses import dataclass, replace
from datetime import datetime

from oko.labels import OPEN_DEFECT_STATES, UNFINISHED
from oko.settings import Settings
from oko_api.operations.connection import readers, scope_of
from oko_api.operations.declaration import TotalFilters, operation
from oko_api.operations.judging.coverage import Coverage, coverage_of
from oko_api.operations.lessons.effects import Effect, effects_in
from oko_api.operations.reports.needs import RepositoryNeeds, needs_in
from oko_store.database import Connection
from oko_store.defects import defect_lists, shapes
from oko_store.defects.defect_lists import Defect
from oko_store.defects.shapes import ShapeEntry
from oko_store.fleet import passes
from oko_store.fleet.passes import Pass
from oko_store.lessons import approvals
from oko_store.reports import rates
from oko_store.reports.rates import WeekRate
from oko_store.scope import Scope
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task

_SHOWN = 4
_OWED_SHOWN = 8
_MOST_WEEKS = 16


@dataclass(frozen=True)
class Overview:
    coverage: Coverage
    tasks: dict[str, int]
    """By state, with `not_done` as `unfinished` and `unproven`. A claim changes no count."""
    unfinished: list[Task]
    shapes: list[ShapeEntry]
    """The most repeated that are still open."""
    defects: list[Defect]
    """The newest open ones, while there are few repeated shapes."""
    weeks: list[datetime]
    rates: list[WeekRate]
    effects: list[Effect]
    """The latest."""
    pending_approvals: int
    needs: list[RepositoryNeeds]
    """Whatever the period."""
    running: list[Pass]


@operation("overview")
def overview(settings: Settings, filters: TotalFilters) -> Overview:
    """What needs you, repeated mistakes, weekly rates and coverage."""
    with readers(settings) as read:
        scope = read.start(scope_of, filters).result()
        needs, chart = read.start(needs_in, scope), read.start(_chart, scope)
        mistakes, coverage = read.start(_mistakes, scope), read.start(coverage_of, scope)
        counts = read.start(task_lists.count_by_verdict, scope)
        owed = read.start(task_lists.newest_first, scope, [UNFINISHED], _OWED_SHOWN)
        remedies, running = read.start(_remedies, scope, settings), read.start(_running, settings)
        return Overview(
            coverage.result(),
            dict(counts.result()),
            owed.result(),
            *mistakes.result(),
            *chart.result(),
            *remedies.result(),
            needs.result(),
            running.result(),
        )


def _mistakes(connection: Connection, scope: Scope) -> tuple[list[ShapeEntry], list[Defect]]:
    repeated = shapes.ranked(connection, scope, limit=_SHOWN, only_repeated=True)
    room = _SHOWN - 2 * len(repeated)
    if room <= 0:
        return repeated, []
    return repeated, defect_lists.newest_first(connection, scope, OPEN_DEFECT_STATES, limit=room)


def _running(connection: Connection, settings: Settings) -> list[Pass]:
    """Leaves out the pass of a killed command, which stays `running` until a worker sees it."""
    waiters = passes.waiters(connection, settings.host)
    killed = {name for name, waiter in waiters.items() if waiter.has_ended()}
    return [work for work in passes.in_state(connection, "running") if work.id not in killed]


def _chart(connection: Connection, scope: Scope) -> tuple[list[datetime], list[WeekRate]]:
    if not (weeks := rates.last_weeks(connection, scope, _MOST_WEEKS)):
        return [], []
    charted = replace(scope, since=max(weeks[0], scope.since or weeks[0]))
    return weeks, rates.by_week(connection, charted)


def _remedies(connection: Connection, scope: Scope, settings: Settings) -> tuple[list[Effect], int]:
    pending = approvals.newest_first(connection, scope, only_pending=True)
    return effects_in(connection, settings, scope, _SHOWN), len(pending)
