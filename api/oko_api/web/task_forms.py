"""The forms that mark a task and link a message: what they offer, mean and report."""

import re
from collections.abc import Mapping

from oko.labels import OPEN_DEFECT_STATES, OPEN_TASK_STATES
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.text import counted, one_line
from oko_api import wording
from oko_api.filters import Filters
from oko_api.operations.defects.listing import rank_defects
from oko_api.operations.sessions.catalogue import list_messages
from oko_api.operations.tasks.tasks import Link, TaskDetail, list_tasks
from oko_api.web import words
from oko_store.defects.defect_lists import DefectFilter
from oko_store.tasks.task_lists import Task

_NUMBER = re.compile(r"#?([0-9]{1,7})")
# Anything shorter is more likely a number on the page than the start of an id.
_SHORTEST_ID = 8
_TARGETS_OFFERED = 50
_TITLE = 80


def state_words(task: Task) -> str:
    if task.state == "ready":
        return "not judged yet" if task.message_id else "open"
    return words.state(task.basis if task.state == "not_done" and task.basis else task.state)


def mark_notice(task: Task) -> str:
    title = one_line(wording.task_title(task), _TITLE)
    how = "marked" if task.marked else "left to the judge:" if task.message_id else "now"
    return f"“{title}” is {how} {state_words(task)}."


def marks_notice(tasks: list[Task]) -> str:
    how = f"marked {tasks[0].state.replace('_', ' ')}" if tasks[0].marked else "left to the judge"
    return f"{counted(len(tasks), 'task')} {'is' if len(tasks) == 1 else 'are'} {how}."


def link_notice(link: Link) -> str:
    verb = "is no longer" if not link.linked else "is now" if link.changed else "was already"
    return f"Message {link.message_id} {verb} linked to {link.target}."


def read_mark(_settings: Settings, form: Mapping[str, str]) -> dict[str, str]:
    """Leaves out what was missing, which the form opens with, unless the task stays not done."""
    return {k: v for k, v in form.items() if k != "missing" or form.get("state") == "not_done"}


def read_link(settings: Settings, form: Mapping[str, str]) -> dict[str, str]:
    """Takes `10` or `#10` for that message of the page's session, and never for part of an id."""
    message, target = form.get("message", "").strip(), form.get("target", "").strip()
    if (number := _NUMBER.fullmatch(message)) and (session := form.get("_session")):
        said = list_messages(settings, Filters(session), None, None)
        message = next((m.message_id for m in said if m.ordinal == int(number[1])), "")
        if not message:
            raise NotFound(f"this session has no message #{number[1]}; choose one from the list")
    for name in (message, target):
        if 0 < len(name.removeprefix("task-")) < _SHORTEST_ID:
            raise Refusal(f"“{name}” is not a whole id; choose from the list, or paste the id")
    return {**form, "message": message, "target": target}


def messages_to_link(settings: Settings, task: TaskDetail) -> dict[str, str]:
    """Returns the words of each other message of the task's session, by its number."""
    if not (task.message_id and task.session_key):
        return {}
    tied = {message.message_id for message in task.messages}
    said = list_messages(settings, Filters(task.session_key), None, None)
    return {f"#{m.ordinal}": one_line(m.text, _TITLE) for m in said if m.message_id not in tied}


def targets_to_link(settings: Settings, product: str | None) -> dict[str, str]:
    """Returns the titles of the first open tasks and defects, by id."""
    filters = Filters(product=product)
    tasks = list_tasks(settings, filters, OPEN_TASK_STATES, _TARGETS_OFFERED).tasks
    ranked = rank_defects(settings, filters, OPEN_DEFECT_STATES, _TARGETS_OFFERED, DefectFilter())
    titles = {task.id: wording.task_title(task) for task in tasks}
    titles |= {defect.id: wording.defect_title(defect) for defect in ranked.defects}
    return {name: one_line(title, _TITLE) for name, title in titles.items()}
