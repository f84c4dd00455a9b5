"""Testing a guard on stored history, before or after it is in force."""

from typing import Annotated

from oko.guards.guard import KINDS, checked
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.registers.backtests import Backtest, backtest
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Count, Id, Words, one_of, operation
from oko_api.operations.lessons.lessons import lesson_named


@operation("lessons.backtest")
def backtest_guard(
    settings: Settings,
    id: Id | None = None,
    kind: Annotated[str, one_of(*KINDS)] | None = None,
    pattern: Words | None = None,
    product: Id | None = None,
    limit: Count | None = None,
) -> Backtest:
    """What a lesson's guard, or one given by its kind and pattern, would have stopped."""
    given = checked(kind, pattern or "") if kind else None
    if id and (given or pattern):
        raise Refusal("give a lesson or a guard, not both")
    if not (id or given):
        raise Refusal(
            'give a lesson or a guard, such as lesson-1 or --stop-command "git branch -D"'
        )
    if id and product:
        raise Refusal("a lesson is tested where it holds; --product goes with a guard's flag")
    with registers(settings) as connection:
        if given:
            scope = scope_of(connection, Filters(product=product))
            return backtest(connection, given, scope.product, limit=limit)
        lesson = lesson_named(connection, id or "")
        if not lesson.guard:
            raise Refusal(
                f"{lesson.id} has no guard; `oko lessons backtest --help` shows how to try one"
            )
        return backtest(connection, lesson.guard, lesson.product, lesson.defects, limit)
