"""The lists that pages show, and that the evidence view steps through."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from oko.labels import OPEN_DEFECT_STATES, OPEN_TASK_STATES, UNFINISHED, UNPROVEN
from oko.refusals import NotFound
from oko_api.filters import Filters
from oko_api.operations.defects import one_offs
from oko_api.operations.defects.listing import RankedDefects, rank_defects
from oko_api.operations.defects.one_offs import OneOffReport
from oko_api.operations.defects.shapes import list_habits, show_shape
from oko_api.operations.judging.triage import new_findings
from oko_api.operations.lessons.approvals import Approval, list_approvals
from oko_api.operations.lessons.lessons import Lesson, list_lessons
from oko_api.operations.lessons.preferences import list_preferences
from oko_api.operations.sessions import catalogue
from oko_api.operations.tasks.tasks import TaskList, list_owed, list_tasks
from oko_api.web.visit import Visit
from oko_store.defects.defect_lists import Defect, DefectFilter
from oko_store.defects.reflections import ReflectionEntry
from oko_store.defects.shapes import ShapeEntry
from oko_store.lessons.preferences import Preference
from oko_store.sessions.messages import Message
from oko_store.tasks.task_lists import Task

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
    "open-or-closed": (*OPEN_DEFECT_STATES, "closed"),
    "all": (),
}
REFLECTION_VIEWS = {"all": False, "pending": True}
APPROVAL_VIEWS = {"pending": False, "all": True}
PREFERENCE_VIEWS = {"standing": False, "all": True}
ACTIVITY_VIEWS = {"all": False, "without-commit": True}


def tasks(visit: Visit, filters: Filters, limit: int | None) -> TaskList:
    query, states = visit.query, _view(visit, TASK_VIEWS)
    only = _given(query.basis), query.part_of, query.title
    if states == OPEN_TASK_STATES:
        return list_owed(visit.settings, filters, limit, *only)
    return list_tasks(visit.settings, filters, states, limit, *only, with_parts=False)


def defects(visit: Visit, filters: Filters, limit: int | None) -> RankedDefects:
    query, states = visit.query, _view(visit, DEFECT_VIEWS)
    only = DefectFilter(_given(query.form), _given(query.severity), query.noticed, query.mended)
    is_default = states == OPEN_DEFECT_STATES
    return rank_defects(visit.settings, filters, states, limit, only, everything=not is_default)


def preferences(visit: Visit, filters: Filters, limit: int | None) -> list[Preference]:
    return list_preferences(visit.settings, filters, limit, all=_view(visit, PREFERENCE_VIEWS))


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


def triage(visit: Visit, filters: Filters, limit: int | None) -> list[Task | Defect | Preference]:
    found = new_findings(
        visit.settings, replace(filters, offset=0), limit and filters.offset + limit
    )
    return found.in_order[filters.offset :][:limit]


PAGES: dict[str, tuple[Callable[[Visit, Filters, int | None], object], Mapping[str, object]]] = {
    "tasks": (tasks, TASK_VIEWS),
    "defects": (defects, DEFECT_VIEWS),
    "shapes": (shapes, {}),
    "messages": (messages, {}),
    "reflection": (reflection, REFLECTION_VIEWS),
    "activity": (activity, ACTIVITY_VIEWS),
    "approvals": (approvals, APPROVAL_VIEWS),
    "preferences": (preferences, PREFERENCE_VIEWS),
}
IDS: dict[str, Callable[[Visit, Filters, int | None], list[str]]] = {
    "tasks": lambda *window: [each.id for each in tasks(*window).tasks],
    "defects": lambda *window: [each.id for each in defects(*window).defects],
    "shapes": lambda *window: [each.id for each in shapes(*window)],
    "lessons": lambda *window: [each.id for each in lessons(*window)],
    "preferences": lambda *window: [each.id for each in preferences(*window)],
    "messages": lambda *window: [each.message_id for each in messages(*window)],
    "reflection": lambda *window: [each.id for each in reflection(*window)],
    "triage": lambda *window: [each.id for each in triage(*window)],
    "activity": lambda *window: [each.id for each in activity(*window).findings],
}
"""By the list's path."""
NAMES = {
    "triage": "new findings",
    "shapes": "repeated mistakes",
    "activity": "one-off repairs",
    "reflection": "your corrections",
}
"""What a list is called, where that is not its path."""


def ids_of(among: str | None) -> Callable[[Visit, Filters, int | None], list[str]] | None:
    """Returns what reads the ids of the list at this path, which can be a shape's own page."""
    path, _, shape = (among or "").partition("/")
    if path != "shapes" or not shape:
        return IDS.get(among or "")
    return lambda visit, filters, limit: [
        each.id for each in show_shape(visit.settings, shape).members[filters.offset :][:limit]
    ]


def _given(value: str | None) -> tuple[str, ...]:
    return (value,) if value else ()


def _view(visit: Visit, views: Mapping[str, T]) -> T:
    name = visit.query.show or next(iter(views))
    if name not in views:
        raise NotFound(f"this list cannot show {name}; it shows {', '.join(views)}")
    return views[name]
