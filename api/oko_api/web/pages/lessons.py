"""Approvals and lessons."""

from fastapi import Response

from oko_api.operations.lessons.effects import list_effects
from oko_api.web import lists
from oko_api.web.visit import Visit


def approvals(visit: Visit) -> Response:
    found = visit.read(lists.approvals, visit, *visit.window)
    return visit.filtered_page("approvals", found=found, views=lists.APPROVAL_VIEWS)


def lessons(visit: Visit) -> Response:
    return visit.filtered_page("lessons", found=visit.read(lists.lessons, visit, *visit.window))


def effects(visit: Visit) -> Response:
    found = visit.read(list_effects, visit.settings, visit.query.product)
    return visit.filtered_page("effects", found=found)
