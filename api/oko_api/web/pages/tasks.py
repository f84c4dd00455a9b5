"""The ledger, one task, and the operator's messages."""

from fastapi import Response

from oko_api.operations.tasks.tasks import show_task
from oko_api.web import lists
from oko_api.web.visit import Visit


def ledger(visit: Visit) -> Response:
    found = visit.read(lists.tasks, visit, *visit.window)
    return visit.filtered_page("tasks", found=found, views=lists.TASK_VIEWS)


def task(visit: Visit, name: str) -> Response:
    return visit.page("task", task=show_task(visit.settings, name))


def messages(visit: Visit) -> Response:
    return visit.filtered_page("messages", found=visit.read(lists.messages, visit, *visit.window))
