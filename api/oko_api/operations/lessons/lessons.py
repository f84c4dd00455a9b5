"""Reading lessons, and taking one out of its file again."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.rule_files import RuleFile
from oko.settings import Settings
from oko_api.operations.connection import changing, registers, scope_of
from oko_api.operations.declaration import Count, Id, Name, ProductFilters, Words, operation
from oko_api.operations.lessons.effects import Effect, effects_in
from oko_store.database import Connection
from oko_store.lessons import approvals, lessons
from oko_store.lessons.lessons import StoredLesson
from oko_store.scope import Scope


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
        return [measured(connection, settings, lesson) for lesson in found]


@operation("lessons.show")
def show_lesson(settings: Settings, id: Id) -> Lesson:
    """A lesson with its quotes and its effect."""
    with registers(settings) as connection:
        return measured(connection, settings, lesson_named(connection, id))


@operation("lessons.retire")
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
        return measured(connection, settings, lesson_named(connection, lesson.id))


def lesson_named(connection: Connection, name: str) -> StoredLesson:
    lesson_id = f"lesson-{name}" if name.isdigit() else name
    for found in lessons.newest_first(connection, Scope(), named=lesson_id):
        if found.id == lesson_id:
            return found
    raise NotFound(f"no lesson is named {name}; `oko lessons list` shows them")


def file_of(settings: Settings, lesson: StoredLesson) -> RuleFile:
    if lesson.host != settings.host:
        raise Refusal(f"{lesson.path} is on {lesson.host}; run this there")
    return RuleFile.read(Path(lesson.path))


def measured(connection: Connection, settings: Settings, lesson: StoredLesson) -> Lesson:
    own = effects_in(connection, Scope(), named=lesson.id) if lesson.applied_at else []
    in_file = None
    if lesson.state == "applied":
        with suppress(Refusal):
            in_file = file_of(settings, lesson).has_rule(lesson.mark)
    return Lesson(**vars(lesson), in_file=in_file, effect=next(iter(own), None))
