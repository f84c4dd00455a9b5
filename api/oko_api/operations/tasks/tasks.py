"""Reading the task ledger, and the operator's own changes to it."""

from dataclasses import dataclass, replace
from typing import Annotated

from oko.fields import Record
from oko.labels import BASES, UNFINISHED, UNPROVEN
from oko.masking import mask
from oko.one_offs import Policy
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.registers.ledger import derive
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_api.filters import Filters, MessageName
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import (
    Count,
    Id,
    Ids,
    ListFilters,
    Local,
    Name,
    Words,
    one_of,
    operation,
)
from oko_api.operations.defects import mechanism_states
from oko_api.operations.naming import defect_named, message_of, task_named
from oko_store.database import Connection, Lock, lock
from oko_store.defects import mechanisms, one_offs
from oko_store.defects.one_offs import OneOffFinding
from oko_store.judging import triage
from oko_store.scope import Scope
from oko_store.sessions import turns
from oko_store.supervision import roles
from oko_store.tasks import ledger, owners, task_lists, verdicts
from oko_store.tasks.audit import ReadingCoverage, unread_in
from oko_store.tasks.ledger import NewMark
from oko_store.tasks.task_lists import Task, TaskChange, TaskFilter, TaskMessage

_ListedState = Annotated[
    str, one_of("ready", "claimed", "done", "not_done", UNFINISHED, UNPROVEN, "dropped")
]
_MarkedState = Annotated[str, one_of("done", "not_done", "dropped", "ready")]
Basis = Annotated[str, one_of(*BASES)]


@dataclass(frozen=True)
class TaskList:
    tasks: list[Task]
    coverage: ReadingCoverage


@dataclass(frozen=True)
class OwedWork(TaskList):
    unproven: int
    """The open tasks that only lack proof, and so are not listed."""


@dataclass(frozen=True)
class TaskDetail(Task):
    messages: list[TaskMessage]
    one_offs: list[OneOffFinding]
    shape: str | None
    """This and the next three are a mechanism task's."""
    members: list[str]
    paths_found: list[str]
    paths_present: list[str]
    history: list[TaskChange]
    coverage: ReadingCoverage


@dataclass(frozen=True)
class Link:
    message_id: str
    target: str
    linked: bool
    changed: bool


@operation("tasks.list")
def list_tasks(
    settings: Settings,
    filters: ListFilters,
    states: tuple[_ListedState, ...] = (),
    limit: Count | None = None,
    bases: tuple[Basis, ...] = (),
    part_of: Id | None = None,
    title: Words | None = None,
    with_parts: Local[bool] = True,
) -> TaskList:
    """List tasks, newest first, with the messages that are still unread.

    A folded task is listed under `part_of`, or if no state, basis or title is asked for.
    """
    with registers(settings) as connection:
        scope, only = scope_of(connection, filters), _filter(connection, bases, part_of, title)
        only = only if with_parts else _for_a_person(connection, only)
        with_parts = with_parts and not (states or bases or title)
        found = task_lists.newest_first(
            connection, scope, states, limit, with_parts=with_parts, only=only
        )
        return TaskList(found, unread_in(connection, scope))


def list_owed(
    settings: Settings,
    filters: Filters,
    limit: int | None,
    bases: tuple[str, ...] = (),
    part_of: str | None = None,
    title: str | None = None,
) -> OwedWork:
    """Lists the open tasks. Those that only lack proof are counted, unless they are asked for."""
    states = [UNFINISHED, "ready", "claimed", *([UNPROVEN] if bases or part_of else [])]
    with registers(settings) as connection:
        scope, only = scope_of(connection, filters), _filter(connection, bases, part_of, title)
        only = _for_a_person(connection, only)
        found = task_lists.newest_first(
            connection, scope, states, limit, only=only, mechanisms_last=True
        )
        is_listed = UNPROVEN in states
        unproven = (
            0 if is_listed else task_lists.count_by_outcome(connection, scope, only)[UNPROVEN]
        )
        return OwedWork(found, unread_in(connection, scope), unproven)


def _for_a_person(connection: Connection, only: TaskFilter) -> TaskFilter:
    return replace(only, with_mechanisms=roles.has_had_executors(connection))


def _filter(
    connection: Connection, bases: tuple[str, ...], part_of: str | None, title: str | None
) -> TaskFilter:
    whole = None if part_of is None else task_named(connection, part_of).id
    return TaskFilter(bases, whole, title or "")


@operation("tasks.show")
def show_task(settings: Settings, id: Id) -> TaskDetail:
    """A task with its verdict, quotes, messages and history."""
    with registers(settings) as connection:
        task = task_named(connection, id)
        scope = Scope(task.session_key) if task.message_id else Scope(product=task.product)
        detector = Policy.load(settings.home).detector
        mechanism = mechanisms.find(connection, task.id)
        own = {f"oneoff-{call}" for call in ledger.calls_for(connection, task.id)}
        return TaskDetail(
            **vars(task),
            messages=task_lists.messages_of(connection, task),
            one_offs=[f for f in one_offs.newest_first(connection, scope, detector) if f.id in own],
            shape=mechanism.shape_id if mechanism else None,
            members=mechanism.members if mechanism else [],
            paths_found=mechanism.paths_found if mechanism else [],
            paths_present=mechanism.paths_remaining if mechanism else [],
            history=task_lists.history(connection, task),
            coverage=unread_in(connection, scope),
        )


@operation("tasks.mark")
def mark_task(
    settings: Settings,
    id: Id,
    state: _MarkedState,
    reason: Words | None = None,
    missing: tuple[Words, ...] = (),
    by: Name = "operator",
) -> Task:
    """Record the operator's own word on a task."""
    return mark_tasks(settings, (id,), state, reason, missing, by)[0]


@operation("tasks.mark_many")
@retry_on_deadlock
def mark_tasks(
    settings: Settings,
    ids: Ids,
    state: _MarkedState,
    reason: Words | None = None,
    missing: tuple[Words, ...] = (),
    by: Name = "operator",
) -> list[Task]:
    """Record the same word on several tasks, or on none if one is refused."""
    if missing and state != "not_done":
        raise Refusal("only a task that is not done has missing items")
    if not all(item.strip() for item in missing):
        raise Refusal("a missing item is blank; say what is still owed")
    masked = NewMark(state, mask(reason or "") or None, [*map(mask, missing)], by)
    with changing(settings, Lock.MESSAGES) as connection:
        named = dict.fromkeys(task_named(connection, name).id for name in ids)
        earlier = {task_id: mark(connection, task_id, masked) for task_id in named}
        triage.add(connection, "dismiss" if state == "dropped" else state, earlier)
        return [task_named(connection, task_id) for task_id in named]


def mark(connection: Connection, name: str, masked: NewMark) -> Record | None:
    """Marks a task, and returns what that overwrote, if anything. Hold `Lock.MESSAGES`."""
    task = task_named(connection, name)
    if task.message_id:
        ledger.mark(connection, task.id, masked)
        derive_around(connection, task.message_id)
        return None
    lock(connection, Lock.DEFECTS)
    with mechanism_states.watching(connection, task.id) as states:
        _mark_mechanism(connection, task, masked)
    return states


@operation("tasks.link")
@retry_on_deadlock
def link_message(
    settings: Settings,
    message: Id,
    target: Id,
    remove: bool = False,
    by: Name = "operator",
    ordinal: Local[int | None] = None,
) -> Link:
    """Tie a message to a task or a defect, or drop that link.

    With an ordinal, `message` names the session that holds it.
    """
    with registers(settings) as connection, connection.transaction():
        message_id = message_of(connection, MessageName(message, ordinal))
        if remove:
            return unlink(connection, message_id, target)
        return link(connection, message_id, target, by)


def link(connection: Connection, message_id: str, target: str, by: str) -> Link:
    """Ties a message to a task or a defect. Call it in a transaction."""
    lock(connection, Lock.MESSAGES)
    if target.startswith("defect-"):
        defect = defect_named(connection, target)
        if defect.state == "withdrawn":
            raise Refusal(f"{defect.id} was withdrawn; `oko defects list` shows those that stand")
        return Link(message_id, defect.id, True, ledger.link(connection, message_id, defect.id, by))
    task = task_named(connection, target)
    if task.message_id == message_id:
        raise Refusal(f"that message is the request of {task.id}; name another message or task")
    is_new = ledger.link(connection, message_id, task.id, by)
    if is_new:
        _derive_both(connection, task, message_id)
        verdicts.record_link(connection, task.id, message_id, is_linked=True)
    return Link(message_id, task.id, True, is_new)


def unlink(connection: Connection, message_id: str, target: str) -> Link:
    """Drops a link. A defect is not looked up, since the link may have outlived it."""
    lock(connection, Lock.MESSAGES)
    task = None if target.startswith("defect-") else task_named(connection, target)
    target = task.id if task else target
    if not ledger.unlink(connection, message_id, target):
        raise NotFound(f"message {message_id} has no link to {target}")
    if task:
        # First, since deriving may fold the task into a request that never had the link.
        verdicts.record_link(connection, task.id, message_id, is_linked=False)
        _derive_both(connection, task, message_id)
    return Link(message_id, target, False, True)


def _derive_both(connection: Connection, task: Task, message_id: str) -> None:
    if task.message_id:
        derive_around(connection, task.message_id)
        derive_around(connection, message_id)


def derive_around(connection: Connection, message_id: str) -> None:
    derive(connection, turns.position_of(connection, message_id).session_id)


def _mark_mechanism(connection: Connection, task: Task, new: NewMark) -> None:
    if new.state == "done":
        raise Refusal(
            f"{task.id} closes only with a real journey (`oko tasks journey`) and every instance "
            "closed on a released repair; it can be marked dropped"
        )
    if mechanism := mechanisms.find(connection, task.id):
        journey_id = None if new.state == "not_done" else mechanism.journey_id
        dropped_by = new.marked_by if new.state == "dropped" else None
        mechanisms.save(
            connection, replace(mechanism, journey_id=journey_id, dropped_by=dropped_by)
        )
        owners.note(connection, task.id, f"marked {new.state}", new.reason, new.marked_by)
        refresh_mechanism(connection, mechanism.shape_id)
