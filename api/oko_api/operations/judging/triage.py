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
from oko_api.operations.defects.defects import dismiss
from oko_api.operations.lessons.preferences import preference_named
from oko_api.operations.naming import defect_named, task_named
from oko_api.operations.tasks.tasks import derive_around, mark
from oko_store.database import Connection, Lock, lock
from oko_store.defects import defect_lists, mechanisms
from oko_store.defects.defect_lists import Defect
from oko_store.defects.mechanisms import Mechanism
from oko_store.judging import triage
from oko_store.judging.triage import Decision
from oko_store.lessons import preferences
from oko_store.lessons.preferences import Preference
from oko_store.tasks import owners, task_lists
from oko_store.tasks.ledger import NewMark
from oko_store.tasks.task_lists import Task, TaskFilter

_RECENT = timedelta(hours=1)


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
    action: Annotated[str, one_of("keep", "done", "not_done", "dismiss")],
    reason: Words | None = None,
    by: Name = "operator",
) -> Decision:
    """Keep a finding, dismiss it, or mark a task. Dismissing a task marks it dropped."""
    kind, reason = id.partition("-")[0], mask(reason or "") or None
    if kind not in _DECIDERS:
        raise NotFound(f"{id} is no task, defect or preference; `oko triage` shows the new ones")
    if kind != "task" and action not in ("keep", "dismiss"):
        raise Refusal(f"only a task can be done or not done; keep {id}, or dismiss it")
    with changing(settings, Lock.MESSAGES) as connection:
        lock(connection, Lock.DEFECTS)
        finding, earlier = _DECIDERS[kind](connection, id, action, reason, by)
        return triage.add(connection, finding, action, earlier)


def last_decision(settings: Settings) -> Decision | None:
    """Returns the decision that an undo would take back, if it is recent enough for one key."""
    with registers(settings) as connection:
        made = triage.undoable(connection)
    return made if made and datetime.now(UTC) - made.at < _RECENT else None


@operation("triage.undo")
@retry_on_deadlock
def undo(settings: Settings, decision: Serial | None = None) -> Decision:
    """Take back a decision, by default the latest, and leave its finding as it was before."""
    with changing(settings, Lock.MESSAGES) as connection:
        lock(connection, Lock.DEFECTS)
        if (made := triage.undoable(connection, decision)) is None:
            raise Refusal(
                "there is no decision to undo, or the last one's finding has been changed since"
                if decision is None
                else "that decision is undone already, or its finding has been changed since"
            )
        kind = None if made.action == "keep" else made.finding.partition("-")[0]
        task = task_named(connection, made.finding) if kind == "task" else None
        earlier = triage.remove(connection, made.id)
        if task and task.message_id:
            derive_around(connection, task.message_id)
        elif kind == "defect":
            _restore_defect(connection, made.finding, earlier)
        elif kind == "preference":
            preferences.dismiss(connection, made.finding, None)
        return made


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
    if defect.state == "dismissed":
        raise Refusal(f"{defect.id} is dismissed already")
    before = _mechanism_state(connection, defect.shape_id)
    dismiss(connection, defect.id, reason, by)
    after = _mechanism_state(connection, defect.shape_id)
    return defect.id, {
        "state": defect.state,
        "owner": defect.owner,
        "before": before,
        "after": after,
    }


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


def _mechanism_state(connection: Connection, shape_id: str | None) -> Record | None:
    """Returns all that dismissing one of a shape's defects can change in its mechanism task."""
    if not (shape_id and (mechanism := mechanisms.find(connection, shape_id))):
        return None
    held = owners.holding(connection, mechanism.task_id)
    notes = triage.task_notes(connection, mechanism.task_id)
    return {"row": vars(mechanism), "owner": held.owner, "claimed": held.claimed, "notes": notes}


def _restore_defect(connection: Connection, defect_id: str, earlier: Record) -> None:
    triage.restore_defect(connection, defect_id, earlier["state"], earlier["owner"])
    before = earlier["before"]
    # Otherwise the defect would count as a new instance, which reopens a task that was dropped.
    if before and _mechanism_state(connection, before["row"]["shape_id"]) == earlier["after"]:
        mechanism = Mechanism(**before["row"])
        mechanisms.save(connection, mechanism)
        triage.keep_only_notes(connection, mechanism.task_id, before["notes"])
        held = owners.holding(connection, mechanism.task_id)
        owners.swap(connection, held, before["owner"], claimed=before["claimed"])
    follow_defect(connection, defect_id)
