"""Reading lessons, measuring their effects, and taking one out of its file again."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from oko.effects import MORE, TOO_EARLY, Rate, verdict
from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import Count, Id, Name, ProductFilters, Words, operation
from oko_api.operations.naming import full_id
from oko_store.database import Connection
from oko_store.lessons import approvals, lessons, remedies
from oko_store.lessons.lessons import StoredLesson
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
    return [_effect_of(connection, remedy) for remedy in found]


def _effect_of(connection: Connection, remedy: Remedy) -> Effect:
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


@dataclass(frozen=True)
class Lesson(StoredLesson):
    in_file: bool | None
    """Whether an applied one's line is still there. None if that cannot be read here."""
    effect: Effect | None


@operation("lessons.list")
def list_lessons(
    settings: Settings, filters: ProductFilters, limit: Count | None = None
) -> list[Lesson]:
    """List lessons, newest first."""
    with registers(settings) as connection:
        found = lessons.newest_first(connection, scope_of(connection, filters), limit)
        return [with_effect(connection, settings, lesson) for lesson in found]


@operation("lessons.show")
def show_lesson(settings: Settings, id: Id) -> Lesson:
    """A lesson with its quotes and its effect."""
    with registers(settings) as connection:
        return with_effect(connection, settings, lesson_named(connection, id))


@operation("lessons.retire")
@retry_on_deadlock
def retire_lesson(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> Lesson:
    """Take a lesson out of its file."""
    with changing(settings) as connection:
        lesson = lesson_named(connection, id)
        if lesson.state == "proposed":
            raise Refusal(f"{lesson.id} is not applied; `oko approvals reject {lesson.approval}`")
        if lesson.state not in ("applied", "ignored"):
            raise Refusal(f"{lesson.id} is already {lesson.state}")
        lessons.retire(connection, lesson.id, by, mask(reason or "") or None)
        if lesson.state == "applied" and (file := file_of(settings, lesson)).has_rule(lesson.mark):
            without = file.without_rule(lesson.mark)
            if without.has_rule(lesson.mark):
                raise Refusal(f"its line in {lesson.path} was rewritten; remove it by hand first")
            if not without.text and approvals.has_created(connection, lesson.path):
                without = replace(without, exists=False)
            approvals.follow_own_edit(connection, file.digest, without.digest)
            file.replace_with(without)
        return with_effect(connection, settings, lesson_named(connection, lesson.id))


def lesson_named(connection: Connection, name: str) -> StoredLesson:
    lesson_id = full_id("lesson", name)
    for found in lessons.newest_first(connection, Scope(), named=lesson_id):
        if found.id == lesson_id:
            return found
    raise NotFound(f"no lesson is named {name}; `oko lessons list` shows them")


def file_of(settings: Settings, lesson: StoredLesson) -> RuleFile:
    if lesson.host != settings.host:
        raise Refusal(f"{lesson.path} is on {lesson.host}; run this there")
    return RuleFile.read(Path(lesson.path))


def with_effect(connection: Connection, settings: Settings, lesson: StoredLesson) -> Lesson:
    own = effects_in(connection, Scope(), named=lesson.id) if lesson.applied_at else []
    in_file = None
    if lesson.state == "applied":
        with suppress(Refusal):
            in_file = file_of(settings, lesson).has_rule(lesson.mark)
    return Lesson(**vars(lesson), in_file=in_file, effect=next(iter(own), None))
