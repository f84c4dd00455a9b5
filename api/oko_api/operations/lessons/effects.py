"""Did it help? A shape's rate before and after its lesson was applied, or its class closed."""

from dataclasses import dataclass

from oko.effects import MORE, TOO_EARLY, Rate, verdict
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Id, operation
from oko_store.database import Connection
from oko_store.lessons import remedies
from oko_store.lessons.remedies import Remedy
from oko_store.scope import Scope


@dataclass(frozen=True)
class Effect(Remedy):
    before: Rate
    after: Rate
    verdict: str
    recurred: bool
    recurrences: list[str]
    unshaped: int
    """Later defects whose shape is not known yet. While there are any, `after` may be too low."""


@operation("lessons.effects")
def list_effects(settings: Settings, product: Id | None = None) -> list[Effect]:
    """The rates before and after each applied lesson and each closed class."""
    with registers(settings) as connection:
        return effects_in(connection, scope_of(connection, Filters(product=product)))


def effects_in(
    connection: Connection, scope: Scope, limit: int | None = None, named: str | None = None
) -> list[Effect]:
    found = remedies.newest_first(connection, scope, limit, named)
    return [_measured(connection, remedy) for remedy in found]


def _measured(connection: Connection, remedy: Remedy) -> Effect:
    seen = remedies.occurrences(connection, remedy.shape_id)
    earlier = [each for each in seen if each.at < remedy.since]
    later = [each for each in seen[len(earlier) :] if not remedy.until or each.at < remedy.until]
    before, after = (
        Rate.of(len({each.defect for each in own if each.is_counted}), judged)
        for own, judged in zip(
            (earlier, later), remedies.judged_messages(connection, remedy), strict=True
        )
    )
    unshaped, said = remedies.unshaped_since(connection, remedy), verdict(before, after)
    return Effect(
        **vars(remedy),
        before=before,
        after=after,
        verdict=TOO_EARLY if unshaped and said != MORE else said,
        recurred=bool(later),
        recurrences=[*dict.fromkeys(each.defect for each in later)],
        unshaped=unshaped,
    )
