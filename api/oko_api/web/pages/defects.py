"""Defects, shapes, the reflection queue, signals and one-off repairs."""

from fastapi import Response

from oko_api.operations.defects.defects import show_defect
from oko_api.operations.defects.shapes import show_shape
from oko_api.operations.defects.signals import list_signals
from oko_api.web import lists
from oko_api.web.visit import Visit


def register(visit: Visit) -> Response:
    found = visit.read(lists.defects, visit, *visit.window)
    return visit.filtered_page("defects", found=found, views=lists.DEFECT_VIEWS)


def defect(visit: Visit, name: str) -> Response:
    return visit.page("defect", defect=show_defect(visit.settings, name))


def shapes(visit: Visit) -> Response:
    return visit.filtered_page("shapes", found=visit.read(lists.shapes, visit, *visit.window))


def shape(visit: Visit, name: str) -> Response:
    return visit.page("shape", shape=show_shape(visit.settings, name))


def reflection(visit: Visit) -> Response:
    found = visit.read(lists.reflection, visit, *visit.window)
    return visit.filtered_page("reflection", found=found, views=lists.REFLECTION_VIEWS)


def signals(visit: Visit) -> Response:
    return visit.page("signals", found=visit.read(list_signals, visit.settings))


def activity(visit: Visit) -> Response:
    found = visit.read(lists.activity, visit, *visit.window)
    return visit.filtered_page("activity", found=found, views=lists.ACTIVITY_VIEWS)
