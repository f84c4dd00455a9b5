"""One period's work and mistakes, beside the period before it."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from oko.labels import UNFINISHED, UNPROVEN
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.connection import product_named, registers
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
from oko_store.tasks import task_lists
from oko_store.tasks.task_lists import Task

_EARLIEST = datetime(1970, 1, 1, tzinfo=UTC)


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
    with registers(settings) as connection:
        product = None if product is None else product_named(connection, product)[1]
        scope = Scope(product=product, since=since, until=until)
        earlier = replace(scope, since=since - (end - since), until=since)
        coverage = coverage_of(connection, scope)
        counts, counts_before = (rates.by_shape(connection, each) for each in (scope, earlier))
        mistakes = [
            Mistake(
                **vars(s),
                in_period=sum(counts[p.id] for p in s.products),
                in_period_before=sum(counts_before[p.id] for p in s.products),
            )
            for s in shapes.ranked(connection, scope)
            if s.repeated and any(counts[p.id] for p in s.products)
        ]

        def requests(*states: str) -> list[Task]:
            return [t for t in task_lists.newest_first(connection, scope, states) if t.message_id]

        return Report(
            product=product,
            period=_totals(connection, scope, end, coverage, counts),
            period_before=_totals(
                connection, earlier, since, coverage_of(connection, earlier), counts_before
            ),
            finished=requests("done"),
            left_open=requests(UNFINISHED) + requests("ready", "claimed") + requests(UNPROVEN),
            mistakes=sorted(mistakes, key=lambda mistake: -mistake.in_period),
            defects=defect_lists.newest_first(connection, scope, ["open", "repaired", "closed"]),
            effects=effects_in(connection, settings, scope),
            coverage=coverage,
            owed_from_before=task_lists.count_by_verdict(
                connection, Scope(product=product, until=since)
            )[UNFINISHED],
            needs=needs_in(connection, scope),
            finished_from_before=task_lists.finished_from_before(connection, scope),
        )


def _totals(
    connection: Connection,
    scope: Scope,
    until: datetime,
    coverage: Coverage,
    by_shape: Counter[str | None],
) -> Totals:
    tasks, judged = task_lists.count_by_verdict(connection, scope), coverage.reflection.judged
    return Totals(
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
