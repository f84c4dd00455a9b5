"""One period's work and mistakes, beside the period before it."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from oko.labels import UNFINISHED, UNPROVEN
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.connection import product_named, readers
from oko_api.operations.declaration import Id, Time, operation
from oko_api.operations.judging.coverage import Coverage, coverage_of
from oko_api.operations.lessons.effects import Effect, effects_in
from oko_api.operations.reports.needs import RepositoryNeeds, needs_in
from oko_store.database import Connection
from oko_store.defects import defect_lists, shapes
from oko_store.defects.defect_lists import Defect
from oko_store.defects.shapes import ShapeEntry
from oko_store.judging.calls import Usage, usage_in
from oko_store.reports import rates
from oko_store.scope import Scope
from oko_store.sessions import exclusions
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task, TaskFilter

_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)
_ByShape = Counter[str | None]


@dataclass(frozen=True)
class Totals:
    """Of what was asked or said in the period, as it stands now."""

    since: datetime
    until: datetime
    messages: int
    judged_messages: int
    asked: int
    done: int
    unfinished: int
    unproven: int
    undecided: int
    dropped: int
    defects: int
    defects_per_hundred: float | None
    usage: Usage
    """Of the calls that were made in the period, whenever their subjects were said."""


@dataclass(frozen=True)
class Mistake(ShapeEntry):
    in_period: int
    in_period_before: int


@dataclass(frozen=True)
class Report:
    product: str | None
    period: Totals
    period_before: Totals
    finished: list[Task]
    left_open: list[Task]
    """The unfinished first, and the unproven last."""
    mistakes: list[Mistake]
    """The repeated shapes that showed in the period, the commonest first."""
    defects: list[Defect]
    effects: list[Effect]
    coverage: Coverage
    owed_from_before: int
    """The unfinished tasks that were asked for before the period."""
    needs: list[RepositoryNeeds]
    """Whatever the period."""
    finished_from_before: list[Task]
    """Asked for before the period, and shown or marked to be done in it."""
    excluded_tasks: list[str]
    """The listed tasks whose sessions are excluded."""

    @property
    def tasks(self) -> list[Task]:
        return [*self.finished, *self.finished_from_before, *self.left_open]


@operation("report")
def report(
    settings: Settings,
    since: Time | None = None,
    product: Id | None = None,
    until: Time | None = None,
) -> Report:
    """What needs you, and a period's work beside the period before. A week by default."""
    now = datetime.now(UTC)
    end = max(_EARLIEST, min(until or now, now))
    since = since or end - timedelta(days=7)
    if not _EARLIEST <= since < end:
        raise Refusal(
            "a report begins between 1970 and now, and before it ends; give an age such as 7d"
        )
    with readers(settings) as read:
        product = None if product is None else read.start(product_named, product).result()[1]
        scope = Scope(product=product, since=since, until=until)
        earlier = replace(scope, since=since - (end - since), until=since)
        asked, needs = read.start(_requests, scope), read.start(needs_in, scope)
        period, before = read.start(_period, scope, end), read.start(_period, earlier, since)
        ranked = read.start(shapes.ranked, scope)
        defects = read.start(defect_lists.newest_first, scope, ["open", "repaired", "closed"])
        owed = read.start(task_lists.count_unfinished, Scope(product=product, until=since))
        caught_up = read.start(task_lists.finished_from_before, scope)
        effects = read.start(effects_in, settings, scope)
        withheld = read.start(exclusions.withheld_keys).result()
        listed = asked.result() + caught_up.result()
        totals, coverage, counts = period.result()
        totals_before, _, counts_before = before.result()
        return Report(
            product=product,
            period=totals,
            period_before=totals_before,
            finished=[task for task in asked.result() if task.state == "done"],
            left_open=[task for task in asked.result() if task.state != "done"],
            mistakes=_mistakes(ranked.result(), counts, counts_before),
            defects=defects.result(),
            effects=effects.result(),
            coverage=coverage,
            owed_from_before=owed.result(),
            needs=needs.result(),
            finished_from_before=caught_up.result(),
            excluded_tasks=[task.id for task in listed if task.session_key in withheld],
        )


def _requests(connection: Connection, scope: Scope) -> list[Task]:
    """Lists what was asked for and not dropped, with the unfinished first and the unproven last."""
    states, only = ["done", "not_done", "ready", "claimed"], TaskFilter(with_mechanisms=False)
    return sorted(
        task_lists.newest_first(connection, scope, states, only=only),
        key=lambda task: 1 if task.state != "not_done" else 2 if task.basis == UNPROVEN else 0,
    )


def _mistakes(ranked: list[ShapeEntry], counts: _ByShape, counts_before: _ByShape) -> list[Mistake]:
    mistakes = [
        Mistake(
            **vars(shape),
            in_period=sum(counts[own.id] for own in shape.products),
            in_period_before=sum(counts_before[own.id] for own in shape.products),
        )
        for shape in ranked
        if shape.repeated and any(counts[own.id] for own in shape.products)
    ]
    return sorted(mistakes, key=lambda mistake: -mistake.in_period)


def _period(
    connection: Connection, scope: Scope, until: datetime
) -> tuple[Totals, Coverage, _ByShape]:
    coverage, by_shape = coverage_of(connection, scope), rates.by_shape(connection, scope)
    tasks, judged = task_lists.count_by_verdict(connection, scope), coverage.reflection.judged
    totals = Totals(
        since=scope.since or _EARLIEST,
        until=until,
        messages=coverage.messages,
        judged_messages=judged,
        asked=tasks.total(),
        done=tasks["done"],
        unfinished=tasks[UNFINISHED],
        unproven=tasks[UNPROVEN],
        undecided=tasks["ready"],
        dropped=tasks["dropped"],
        defects=by_shape.total(),
        defects_per_hundred=round(100 * by_shape.total() / judged, 1) if judged else None,
        usage=usage_in(connection, scope),
    )
    return totals, coverage, by_shape
