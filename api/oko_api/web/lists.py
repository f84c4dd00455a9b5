"""The lists that pages show, and that the evidence view steps through."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from oko.labels import OPEN_DEFECT_STATES, OPEN_TASK_STATES, UNFINISHED, UNPROVEN
from oko.refusals import NotFound
from oko_api.filters import Filters
from oko_api.operations.defects import one_offs
from oko_api.operations.defects.defects import list_defects
from oko_api.operations.defects.one_offs import OneOffReport
from oko_api.operations.defects.shapes import list_habits
from oko_api.operations.lessons.approvals import Approval, list_approvals
from oko_api.operations.lessons.lessons import Lesson, list_lessons
from oko_api.operations.sessions import catalogue
from oko_api.operations.tasks.tasks import TaskList, list_tasks
from oko_api.web.visit import Visit
from oko_store.defects.defect_lists import Defect
from oko_store.defects.reflections import ReflectionEntry
from oko_store.defects.shapes import ShapeEntry
from oko_store.sessions.messages import Message

T = TypeVar("T")

# The values of `show`. The first is the default.
TASK_VIEWS: dict[str, tuple[str, ...]] = {
    "open": OPEN_TASK_STATES,
    **{state: (state,) for state in (UNFINISHED, UNPROVEN, "done", "dropped")},
    "all": (),
}
DEFECT_VIEWS: dict[str, tuple[str, ...]] = {
    "open": OPEN_DEFECT_STATES,
    **{state: (state,) for state in ("closed", "dismissed", "withdrawn")},
    "all": (),
}
REFLECTION_VIEWS = {"all": False, "pending": True}
APPROVAL_VIEWS = {"pending": False, "all": True}
ACTIVITY_VIEWS = {"all": False, "without-commit": True}


def tasks(visit: Visit, filters: Filters, limit: int | None) -> TaskList:
    return list_tasks(visit.settings, filters, _view(visit, TASK_VIEWS), limit)


def defects(visit: Visit, filters: Filters, limit: int | None) -> list[Defect]:
    return list_defects(visit.settings, filters, _view(visit, DEFECT_VIEWS), limit)


def shapes(visit: Visit, filters: Filters, limit: int | None) -> list[ShapeEntry]:
    return list_habits(visit.settings, filters, limit)


def messages(visit: Visit, filters: Filters, limit: int | None) -> list[Message]:
    return catalogue.list_messages(visit.settings, filters, visit.query.search, limit)[::-1]


def reflection(visit: Visit, filters: Filters, limit: int | None) -> list[ReflectionEntry]:
    return catalogue.list_reflections(
        visit.settings, filters, _view(visit, REFLECTION_VIEWS), limit
    )


def activity(visit: Visit, filters: Filters, limit: int | None) -> OneOffReport:
    return one_offs.list_one_offs(
        visit.settings, filters, None, _view(visit, ACTIVITY_VIEWS), limit
    )


def approvals(visit: Visit, filters: Filters, limit: int | None) -> list[Approval]:
    return list_approvals(visit.settings, filters, limit, all=_view(visit, APPROVAL_VIEWS))


def lessons(visit: Visit, filters: Filters, limit: int | None) -> list[Lesson]:
    return list_lessons(visit.settings, filters, limit)


PAGES: dict[str, tuple[Callable[[Visit, Filters, int | None], object], Mapping[str, object]]] = {
    "tasks": (tasks, TASK_VIEWS),
    "defects": (defects, DEFECT_VIEWS),
    "shapes": (shapes, {}),
    "messages": (messages, {}),
    "reflection": (reflection, REFLECTION_VIEWS),
    "activity": (activity, ACTIVITY_VIEWS),
    "approvals": (approvals, APPROVAL_VIEWS),
    "lessons": (lessons, {}),
}
IDS: dict[str, Callable[[Visit, Filters, int | None], list[str]]] = {
    "tasks": lambda *window: [each.id for each in tasks(*window).tasks],
    "defects": lambda *window: [each.id for each in defects(*window)],
    "shapes": lambda *window: [each.id for each in shapes(*window)],
    "lessons": lambda *window: [each.id for each in lessons(*window)],
    "messages": lambda *window: [each.message_id for each in messages(*window)],
    "reflection": lambda *window: [each.id for each in reflection(*window)],
    "activity": lambda *window: [each.id for each in activity(*window).findings],
}
"""By the list's path."""


def _view(visit: Visit, views: Mapping[str, T]) -> T:
    name = visit.query.show or next(iter(views))
    if name not in views:
        raise NotFound(f"this list cannot show {name}; it shows {', '.join(views)}")
    return views[name]
