"""Reading lessons, pausing a guard, and taking a lesson out of its files again."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from oko.guards.guard import Guard
from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile, replace_all
from oko.settings import Settings
from oko.times import typed_duration
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import Count, Id, Name, ProductFilters, Time, Words, operation
from oko_api.operations.lessons.effects import Effect, effects_in
from oko_api.operations.lessons.files import as_worded, files_holding, is_in_files
from oko_api.operations.lessons.in_force import rewrites_guards
from oko_api.operations.naming import full_id
from oko_store.database import Connection
from oko_store.lessons import approvals, lessons
from oko_store.lessons.lessons import StoredLesson
from oko_store.scope import Scope


@dataclass(frozen=True)
class Lesson(StoredLesson):
    in_file: bool | None
    """Whether an applied one's line is still in every file. None if that cannot be told here."""
    effect: Effect | None


@operation("lessons.list")
def list_lessons(
    settings: Settings,
    filters: ProductFilters,
    limit: Count | None = None,
    until: Time | None = None,
) -> list[Lesson]:
    """List lessons, newest first."""
    with registers(settings) as connection:
        found = lessons.newest_first(connection, scope_of(connection, filters), limit, before=until)
        return [with_effect(connection, settings, lesson) for lesson in found]


@operation("lessons.show")
def show_lesson(settings: Settings, id: Id) -> Lesson:
    """A lesson with its quotes and its effect."""
    with registers(settings) as connection:
        return with_effect(connection, settings, lesson_named(connection, id))


@operation("lessons.retire")
@rewrites_guards
@retry_on_deadlock
def retire_lesson(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> Lesson:
    """Take a lesson out of its files, and end its guard."""
    with changing(settings) as connection:
        lesson = lesson_named(connection, id)
        if lesson.state == "proposed":
            raise Refusal(f"{lesson.id} is not applied; `oko approvals reject {lesson.approval}`")
        if lesson.state not in ("applied", "ignored"):
            raise Refusal(f"{lesson.id} is already {lesson.state}")
        files = [file for file in files_holding(settings, lesson) if file.has_rule(lesson.mark)]
        edits = [(file, _without(connection, file, lesson)) for file in files]
        lessons.reword(connection, lesson.id, as_worded(settings, lesson).rule)
        lessons.retire(connection, lesson.id, by, mask(reason or "") or None)
        for file, without in edits:
            approvals.follow_own_edit(connection, file.digest, without.digest)
        replace_all(edits)
        return with_effect(connection, settings, lesson_named(connection, lesson.id))


@operation("lessons.pause")
def pause_lesson(settings: Settings, id: Id, duration: Name) -> Lesson:
    """Pause a lesson's guard for a time such as 2h. Its rule stays in its files."""
    return _pause(settings, id, datetime.now(UTC) + typed_duration(duration))


@operation("lessons.resume")
def resume_lesson(settings: Settings, id: Id) -> Lesson:
    """End the pause of a lesson's guard."""
    return _pause(settings, id, None)


@rewrites_guards
def _pause(settings: Settings, name: str, until: datetime | None) -> Lesson:
    with changing(settings) as connection:
        lesson = lesson_named(connection, name)
        if lesson.state != "applied":
            raise Refusal(f"{lesson.id} is {lesson.state}, so no guard of it is in force")
        if not lesson.guard:
            raise Refusal(f"{lesson.id} has no guard; `oko lessons retire` takes its rule out")
        lessons.pause(connection, lesson.id, until)
        return with_effect(connection, settings, lesson_named(connection, lesson.id))


def _without(connection: Connection, file: RuleFile, lesson: StoredLesson) -> RuleFile:
    without = file.without_rule(lesson.mark, lesson.rule)
    if without.has_rule(lesson.mark):
        raise Refusal(
            f"the rule in {file.path} cannot be told from your own text, so nothing was changed; "
            f"remove it with its comment <!-- oko:{lesson.mark} -->, and retire it again"
        )
    is_spent = not without.text and approvals.has_created(connection, str(file.path))
    return replace(without, exists=not is_spent)


def refuse_duplicate(
    connection: Connection, product: str | None, rule: str, guard: Guard | None
) -> None:
    """Refuses a second copy of a guard, which would stay in force when the first is retired."""
    for other in lessons.newest_first(connection, Scope(product=product)) if guard else ():
        is_same = other.guard == guard and other.rule.casefold() == rule.casefold()
        if is_same and other.state == "applied" and other.product in (None, product):
            raise Refusal(
                f"{other.id} already has that rule and that guard; "
                f"`oko lessons show {other.id}` shows it"
            )


def lesson_named(connection: Connection, name: str) -> StoredLesson:
    lesson_id = full_id("lesson", name)
    for found in lessons.newest_first(connection, Scope(), named=lesson_id):
        if found.id == lesson_id:
            return found
    raise NotFound(f"no lesson is named {name}; `oko lessons list` shows them")


def with_effect(connection: Connection, settings: Settings, lesson: StoredLesson) -> Lesson:
    own = effects_in(connection, settings, Scope(), named=lesson.id) if lesson.applied_at else []
    return Lesson(
        **vars(as_worded(settings, lesson)),
        in_file=is_in_files(settings, lesson),
        effect=next(iter(own), None),
    )
