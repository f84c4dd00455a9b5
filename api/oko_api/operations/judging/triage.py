"""Triage: the findings that nobody has looked at, one decision on each, and undoing that."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from oko.fields import Record
from oko.labels import UNFINISHED
from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.registers.mechanisms import follow_defect
from oko_api.operations.connection import changing, registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import (
    Id,
    Local,
    Name,
    Serial,
    TotalFilters,
    Words,
    one_of,
    operation,
)
from oko_api.operations.defects import mechanism_states
from oko_api.operations.defects.defects import DECIDERS
from oko_api.operations.lessons.preferences import preference_named
from oko_api.operations.naming import defect_named, task_named
from oko_api.operations.tasks.tasks import derive_around, mark
from oko_store.database import Connection, Lock, lock
from oko_store.defects import defect_lists, faults
from oko_store.defects.defect_lists import Defect
from oko_store.judging import triage
from oko_store.judging.triage import Decision, Part
from oko_store.lessons import preferences
from oko_store.lessons.preferences import Preference
from oko_store.tasks import task_lists
from oko_store.tasks.ledger import NewMark
from oko_store.tasks.task_lists import Task, TaskFilter

_RECENT = timedelta(hours=1)
_BY_HAND = {
    "task": "mark the tasks as they should be",
    "defect": "reopen the defects that should be open",
    "preference": "bring back the preferences that should stand",
}


@dataclass(frozen=True)
class NewFindings:
    tasks: list[Task]
    defects: list[Defect]
    preferences: list[Preference]

    @property
    def in_order(self) -> list[Task | Defect | Preference]:
        return [*self.tasks, *self.defects, *self.preferences]


@operation("triage.list")
def new_findings(
    settings: Settings, filters: TotalFilters, most_of_each: Local[int | None] = None
) -> NewFindings:
    """List the owed tasks, open defects and standing preferences that nobody has looked at."""
    with registers(settings) as connection:
        scope, seen = scope_of(connection, filters), triage.looked_at(connection)
        new = TaskFilter(only_new=True)
        return NewFindings(
            task_lists.newest_first(connection, scope, [UNFINISHED], most_of_each, only=new),
            defect_lists.new(connection, scope, most_of_each),
            [each for each in preferences.newest_first(connection, scope) if each.id not in seen],
        )


@operation("triage.decide")
@retry_on_deadlock
def decide(
    settings: Settings,
    id: Id,
    action: Annotated[str, one_of("keep", "done", "not_done", "mended", "dismiss")],
    reason: Words | None = None,
    by: Name = "operator",
) -> Decision:
    """Keep a finding, dismiss it, or mark it. Dismissing a task marks it dropped."""
    kind, reason = id.partition("-")[0], mask(reason or "") or None
    if kind not in _DECIDERS:
        raise NotFound(f"{id} is no task, defect or preference; `oko triage` shows the new ones")
    if kind != "defect" and action == "mended":
        raise Refusal(f"only a defect can be mended; keep {id}, or dismiss it")
    if kind != "task" and action in ("done", "not_done"):
        raise Refusal(f"only a task can be done or not done; keep {id}, or dismiss it")
    with changing(settings, Lock.MESSAGES) as connection:
        lock(connection, Lock.DEFECTS)
        finding, earlier = _DECIDERS[kind](connection, id, action, reason, by)
        made = triage.add(connection, action, {finding: earlier})
        assert made is not None
        return made


def last_decision(settings: Settings) -> Decision | None:
    """Returns the decision that an undo would take back, if it is recent enough for one key."""
    with registers(settings) as connection:
        made = triage.find(connection)
        if made is None or datetime.now(UTC) - made.at >= _RECENT:
            return None
        return made if all(p.is_last_word for p in triage.parts(connection, made.id)) else None


@operation("triage.undo")
@retry_on_deadlock
def undo(settings: Settings, decision: Serial | None = None) -> Decision:
    """Take back a decision, mark or dismissal, by default the latest: all of it, or none."""
    with changing(settings, Lock.MESSAGES) as connection:
        lock(connection, Lock.DEFECTS)
        if (made := triage.find(connection, decision)) is None:
            raise Refusal(
                "there is no decision to undo"
                if decision is None
                else "that decision is undone already"
            )
        # The last first, since each found a mechanism task as the one before had left it.
        for part in reversed(triage.parts(connection, made.id)):
            if not part.is_last_word:
                raise _changed_since(part)
            triage.remove(connection, part.id)
            if made.action != "keep":
                _restore(connection, part, made.action)
        return made


def _restore(connection: Connection, part: Part, action: str) -> None:
    kind, earlier = part.finding.partition("-")[0], part.earlier
    if part.message_id:
        derive_around(connection, part.message_id)
    elif kind == "task":
        if not mechanism_states.restore(connection, earlier):
            raise _changed_since(part)
    elif kind == "preference":
        preferences.dismiss(connection, part.finding, None)
    elif action == "mended":
        faults.follow_mended_mark(connection, part.finding)
    else:
        triage.restore_defect(connection, part.finding, earlier["state"], earlier["owner"])
        # Otherwise the defect would count as a new instance, which reopens a task that was dropped.
        mechanism_states.restore(connection, earlier)
        follow_defect(connection, part.finding)


def _changed_since(part: Part) -> Refusal:
    way = _BY_HAND[part.finding.partition("-")[0]]
    return Refusal(f"nothing was undone, because {part.finding} has been changed since; {way}")


def _decide_task(
    connection: Connection, name: str, action: str, reason: str | None, by: str
) -> tuple[str, Record | None]:
    task = task_named(connection, name)
    if task.message_id is None:
        raise Refusal(f"{task.id} is no request of yours; mark it with `oko tasks mark`")
    finding = task.part_of or task.id
    if action != "keep":
        state = "dropped" if action == "dismiss" else action
        mark(connection, finding, NewMark(state, reason, [], by))
    return finding, None


def _decide_defect(
    connection: Connection, name: str, action: str, reason: str | None, by: str
) -> tuple[str, Record | None]:
    defect = defect_named(connection, name)
    if action == "keep":
        return defect.id, None
    if (earlier := DECIDERS[action](connection, defect, reason, by)) is None:
        raise Refusal(f"{defect.id} is {'mended' if action == 'mended' else 'dismissed'} already")
    return defect.id, earlier


def _decide_preference(
    connection: Connection, name: str, action: str, reason: str | None, by: str
) -> tuple[str, Record | None]:
    preference = preference_named(connection, name)
    if action == "dismiss":
        if preference.state == "dismissed":
            raise Refusal(f"{preference.id} is dismissed already")
        preferences.dismiss(connection, preference.id, by, reason)
    return preference.id, None


_DECIDERS = {"task": _decide_task, "defect": _decide_defect, "preference": _decide_preference}
