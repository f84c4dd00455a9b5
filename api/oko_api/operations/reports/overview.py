"""What most needs the operator's eye, and how much of the history that rests on."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from oko.labels import OPEN_DEFECT_STATES, UNFINISHED
from oko.settings import Settings
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import TotalFilters, operation
from oko_api.operations.judging.coverage import Coverage, coverage_of
from oko_api.operations.lessons.effects import Effect, effects_in
from oko_store.database import Connection
from oko_store.defects import defect_lists, shapes
from oko_store.defects.defect_lists import Defect
from oko_store.defects.shapes import ShapeEntry
from oko_store.lessons import approvals
from oko_store.reports import rates
from oko_store.reports.rates import WeekRate
from oko_store.scope import Scope
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task

T = TypeVar("T")

_SHOWN = 4
_OWED_SHOWN = 8
_MOST_WEEKS = 16


@dataclass(frozen=True)
class Overview:
    coverage: Coverage
    tasks: dict[str, int]
    """By state, with `not_done` as `unfinished` and `unproven`."""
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
    ranked_defects: list[Defect]
    """The open ones that most need the operator."""
    minor_mended: int


@operation("overview")
def overview(settings: Settings, filters: TotalFilters) -> Overview:
    """Unfinished work, repeated mistakes, weekly rates and coverage.

    Its reads are independent, and each goes through much of the store, so they run together.
    """

    def read(reader: Callable[[Connection, Scope], T]) -> T:
        with registers(settings) as connection:
            return reader(connection, scope_of(connection, filters))

    with ThreadPoolExecutor() as pool:
        tasks, mistakes = pool.submit(read, _tasks), pool.submit(read, _mistakes)
        chart, ranked = pool.submit(read, _chart), pool.submit(read, _ranked)
        coverage, remedies = read(coverage_of), read(partial(_remedies, settings=settings))
        return Overview(
            coverage,
            *tasks.result(),
            *mistakes.result(),
            *chart.result(),
            *remedies,
            *ranked.result(),
        )


def _tasks(connection: Connection, scope: Scope) -> tuple[dict[str, int], list[Task]]:
    unfinished = task_lists.newest_first(connection, scope, [UNFINISHED], _OWED_SHOWN)
    return dict(task_lists.count_by_outcome(connection, scope)), unfinished


def _mistakes(connection: Connection, scope: Scope) -> tuple[list[ShapeEntry], list[Defect]]:
    repeated = shapes.ranked(connection, scope, limit=_SHOWN, only_repeated=True)
    room = _SHOWN - 2 * len(repeated)
    if room <= 0:
        return repeated, []
    return repeated, defect_lists.newest_first(connection, scope, OPEN_DEFECT_STATES, limit=room)


def _ranked(connection: Connection, scope: Scope) -> tuple[list[Defect], int]:
    return (
        defect_lists.ranked(connection, scope, OPEN_DEFECT_STATES, _SHOWN),
        defect_lists.count_minor_mended(connection, scope, OPEN_DEFECT_STATES),
    )


def _chart(connection: Connection, scope: Scope) -> tuple[list[datetime], list[WeekRate]]:
    if not (weeks := rates.last_weeks(connection, scope, _MOST_WEEKS)):
        return [], []
    charted = replace(scope, since=max(weeks[0], scope.since or weeks[0]))
    return weeks, rates.by_week(connection, charted)


def _remedies(connection: Connection, scope: Scope, settings: Settings) -> tuple[list[Effect], int]:
    pending = approvals.newest_first(connection, scope, only_pending=True)
    return effects_in(connection, settings, scope, _SHOWN), len(pending)
