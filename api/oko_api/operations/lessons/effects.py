"""Whether each applied lesson and each closed class helped, and how often each guard fired."""

from dataclasses import dataclass
from datetime import datetime

from oko.effects import MORE, NO_RATE, TOO_EARLY, Rate, verdict
from oko.guards.firings import Firing, firings
from oko.guards.guard import Guard
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import Id, operation
from oko_api.operations.lessons.files import as_worded
from oko_store.database import Connection
from oko_store.lessons import lessons, remedies
from oko_store.lessons.remedies import Remedy
from oko_store.scope import Scope


@dataclass(frozen=True)
class Effect(Remedy):
    title: str
    """The shape's name, or the rule if there is no shape."""
    before: Rate
    after: Rate
    verdict: str
    recurred: bool
    recurrences: list[str]
    unshaped: int
    """Later defects whose shape is not known yet. While there are any, `after` may be too low."""
    guard: Guard | None
    fired: int
    """How often the guard has fired on this machine."""
    last_fired: datetime | None


@operation("lessons.effects")
def list_effects(settings: Settings, product: Id | None = None) -> list[Effect]:
    """The rates before and after each applied lesson and each closed class."""
    with registers(settings) as connection:
        return effects_in(connection, settings, scope_of(connection, Filters(product=product)))


def effects_in(
    connection: Connection,
    settings: Settings,
    scope: Scope,
    limit: int | None = None,
    named: str | None = None,
) -> list[Effect]:
    found, fired = remedies.newest_first(connection, scope, limit, named), firings(settings.home)
    return [_effect_of(connection, settings, each, fired.get(each.id, [])) for each in found]


def _effect_of(
    connection: Connection, settings: Settings, remedy: Remedy, logged: list[Firing]
) -> Effect:
    seen = remedies.occurrences(connection, remedy)
    earlier = [each for each in seen if each.at < remedy.since]
    later = [each for each in seen[len(earlier) :] if not remedy.until or each.at < remedy.until]
    judged, unshaped = (0, 0), 0
    if remedy.shape_id:
        judged = remedies.judged_messages(connection, remedy)
        unshaped = remedies.unshaped_since(connection, remedy)
    before, after = (
        Rate.of(len({each.defect for each in side if each.is_counted}), messages)
        for side, messages in zip((earlier, later), judged, strict=True)
    )
    said = verdict(before, after) if remedy.shape_id else NO_RATE
    own = lessons.newest_first(connection, Scope(), named=remedy.id)
    lesson = next((each for each in own if each.id == remedy.id), None)
    # The log outlives a store that was replaced, whose lessons had the same ids.
    fired = [firing.at for firing in logged if firing.at >= remedy.since]
    return Effect(
        **vars(remedy),
        title=as_worded(settings, lesson).rule
        if lesson and not remedy.shape
        else str(remedy.shape),
        before=before,
        after=after,
        verdict=TOO_EARLY if unshaped and said != MORE else said,
        recurred=bool(later),
        recurrences=[*dict.fromkeys(each.defect for each in later)],
        unshaped=unshaped,
        guard=lesson.guard if lesson else None,
        fired=len(fired),
        last_fired=max(fired, default=None),
    )
