"""Blockers: which defect, task or session waits on which, and the root causes."""

from dataclasses import dataclass

from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.operations.connection import changing, registers, retry_on_deadlock
from oko_api.operations.declaration import Id, Name, Time, Words, operation
from oko_api.operations.naming import defect_named, full_id, task_named
from oko_api.operations.supervision.roles import session_or_role
from oko_store.database import Connection, Lock
from oko_store.defects import blockers
from oko_store.defects.blockers import Blocker


@dataclass(frozen=True)
class Party:
    """A defect, a task or a session."""

    id: str
    state: str | None = None
    title: str | None = None
    owner: str | None = None


@operation("blockers.add")
@retry_on_deadlock
def add_blocker(
    settings: Settings, waiting: Name, on: Name, reason: Words | None = None, by: Name = "operator"
) -> Blocker:
    """Record that one thing waits on another."""
    with changing(settings, Lock.BLOCKERS) as connection:
        waiting, cause = (_party(connection, settings, name).id for name in (waiting, on))
        if waiting == cause:
            raise Refusal(f"{waiting} cannot wait on itself")
        if waiting in blockers.reached_from(connection, cause):
            raise Refusal(
                f"{cause} already waits on {waiting}, so this would close a cycle; "
                "`oko blockers list` shows the blocker to resolve first"
            )
        return blockers.add(connection, waiting, cause, reason and mask(reason), by)


@operation("blockers.resolve")
@retry_on_deadlock
def resolve_blocker(settings: Settings, id: Id) -> Blocker:
    """End a wait."""
    with changing(settings, Lock.BLOCKERS) as connection:
        if found := blockers.get(connection, full_id("blocker", id)):
            return blockers.resolve(connection, found.id)
        raise NotFound(f"no blocker is named {id}; `oko blockers list` shows them")


@operation("blockers.list")
def list_blockers(
    settings: Settings, open: bool = False, until: Time | None = None
) -> list[Blocker]:
    """List blockers, newest first."""
    with registers(settings) as connection:
        found = blockers.newest_first(connection, only_open=open)
    return [each for each in found if until is None or each.added_at < until]


@operation("blockers.roots")
def roots_of(settings: Settings, id: Id) -> list[Party]:
    """The causes that something finally rests on.

    These are the ones that wait on nothing. It takes a blocker's id too.
    """
    with registers(settings) as connection:
        blocker = blockers.get(connection, id)
        start = blocker.cause if blocker else _party(connection, settings, id).id
        waiting = {each.waiting for each in blockers.newest_first(connection, only_open=True)}
        reached = blockers.reached_from(connection, start)
        roots = [each for each in reached if each not in waiting and (blocker or each != start)]
        return [_described(connection, settings, root) for root in roots]


def _party(connection: Connection, settings: Settings, name: str) -> Party:
    if name.startswith("defect-"):
        defect = defect_named(connection, name)
        return Party(defect.id, defect.state, defect.title, defect.owner)
    if name.startswith("task-"):
        task = task_named(connection, name)
        return Party(task.id, task.state, task.request, task.owner)
    try:
        return Party(session_or_role(connection, settings, name))
    except NotFound:
        raise NotFound(f"{name} is no defect (defect-…), task (task-…) or session") from None


def _described(connection: Connection, settings: Settings, name: str) -> Party:
    try:
        return _party(connection, settings, name)
    except Refusal:
        return Party(name, "no longer registered")
