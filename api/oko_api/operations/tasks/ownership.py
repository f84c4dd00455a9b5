"""Who works on which task: claims, handing on a stopped session's work, and journeys."""

from dataclasses import dataclass, replace
from pathlib import Path

from oko.labels import OPEN_TASK_STATES
from oko.mechanisms import choose_owner
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.registers.executors import observe, observe_executors, product_at
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_api.operations.connection import changing, product_named, registers, retry_on_deadlock
from oko_api.operations.declaration import Id, Name, Words, operation
from oko_api.operations.naming import defect_named, task_named
from oko_api.operations.supervision.roles import executor_named, session_or_role
from oko_store.database import Connection
from oko_store.defects import defects, mechanisms
from oko_store.scope import Scope
from oko_store.sessions import records
from oko_store.supervision import roles
from oko_store.tasks import owners, task_lists
from oko_store.tasks.task_lists import Task


@dataclass(frozen=True)
class Handover:
    id: str
    owner: str | None
    """Its new one."""
    pending_cause: str | None


@dataclass(frozen=True)
class Continued:
    session: str
    tasks: list[Handover]
    defects: list[Handover]

    @property
    def refusal(self) -> str | None:
        return next(filter(None, (h.pending_cause for h in self.tasks + self.defects)), None)


def claimable(settings: Settings, session: str | None, directory: Path) -> list[Task]:
    """Lists the free open tasks of the session's product, or else of the directory's."""
    with registers(settings) as connection:
        executor = None if session is None else executor_named(connection, settings, session)
        product = (
            executor.product
            if executor
            else product_at(connection, settings, str(directory.resolve()))
        )
        found = task_lists.newest_first(connection, Scope(product=product), OPEN_TASK_STATES)
        free = {None, *_stopped(connection, settings)}
        own = executor.session if executor else None
        return [t for t in found if t.owner in free or (t.owner == own and t.state != "claimed")]


@operation("tasks.claim")
@retry_on_deadlock
def claim_task(settings: Settings, id: Id, session: Id) -> Task:
    """Give a task to a session that works in its product."""
    with changing(settings) as connection:
        task, executor = task_named(connection, id), executor_named(connection, settings, session)
        read = owners.holding(connection, task.id)
        if task.state not in OPEN_TASK_STATES:
            raise Refusal(f"{task.id} is {task.state}; `oko tasks claimable` shows what is open")
        if not executor.works_in(task.product):
            raise Refusal(
                f"{task.id} belongs to {task.product}, "
                f"and {executor.session} works in {executor.product}"
            )
        if read.owner not in (None, executor.session, *_stopped(connection, settings)):
            raise Refusal(
                f"{task.id} is owned by {read.owner}, which is not known to have stopped; "
                "`oko tasks release-claim` frees it"
            )
        if (read.owner, read.claimed) != (executor.session, True):
            owners.swap(connection, read, executor.session, claimed=True)
            note = read.owner and f"from {read.owner}"
            owners.note(connection, task.id, "claimed", note, executor.session)
            _set_cause(connection, task.id, None)
        return task_named(connection, task.id)


@operation("tasks.release_claim")
@retry_on_deadlock
def release_task(
    settings: Settings, id: Id, session: Id | None = None, by: Name = "operator"
) -> Task:
    """Leave a task without an owner.

    A session can release only its own task. The operator, who names none, can release any.
    """
    with changing(settings) as connection:
        task = task_named(connection, id)
        read = owners.holding(connection, task.id)
        if session is not None:
            by = session_or_role(connection, settings, session)
            if read.owner not in (None, by):
                raise Refusal(f"{task.id} is owned by {read.owner}, not by {by}")
        if read.owner:
            owners.swap(connection, read, None, claimed=False)
            owners.note(connection, task.id, "claim released", f"of {read.owner}", by)
            _set_cause(connection, task.id, mechanisms.NOT_RECONCILED)
        return task_named(connection, task.id)


@operation("tasks.continue")
@retry_on_deadlock
def continue_work(
    settings: Settings, session: Id, to: Id | None = None, by: Name = "operator"
) -> Continued:
    """Hand a stopped session's work on.

    That is what it owns, and its own requests that nobody else has taken.
    """
    with changing(settings) as connection:
        key = session_or_role(connection, settings, session)
        if role := roles.at(connection).get(key):
            presence = observe(connection, settings, role).presence
            if presence.alive is not False:
                why = "it is still running" if presence.alive else presence.unreadable
                raise Refusal(f"{key} is not known to have stopped: {why}")
        named = [] if to is None else [executor_named(connection, settings, to)]

        def hand_on(work: str, product: str | None) -> Handover:
            executors = named or observe_executors(connection, settings)
            others = [executor for executor in executors if executor.session != key]
            try:
                return Handover(work, choose_owner(others, str(product)), None)
            except Refusal as refusal:
                return Handover(work, None, str(refusal))

        report = Continued(key, [], [])
        for task in reversed(task_lists.newest_first(connection, Scope(), OPEN_TASK_STATES)):
            if (task.owner or task.session_key) == key:
                read = owners.holding(connection, task.id)
                handover = hand_on(task.id, task.product)
                if handover.owner:
                    owners.swap(connection, read, handover.owner, claimed=False)
                    note = f"by {handover.owner}, from {key}"
                    owners.note(connection, task.id, "continued", note, by)
                _set_cause(connection, task.id, handover.pending_cause)
                report.tasks.append(handover)
        for defect_id in defects.owned_by(connection, key):
            defect = defect_named(connection, defect_id)
            handover = hand_on(defect_id, defect.product)
            if handover.owner:
                note = f"by {handover.owner}, from {key}"
                defects.record(connection, defect, "continued", note, by=by, owner=handover.owner)
            report.defects.append(handover)
        return report


@operation("tasks.journey")
@retry_on_deadlock
def record_journey(settings: Settings, id: Id, evidence: Words, by: Name = "operator") -> Task:
    """Record the real journey that a mechanism task needs."""
    with changing(settings) as connection:
        task = task_named(connection, id)
        if (mechanism := mechanisms.find(connection, task.id)) is None:
            raise Refusal(
                f"{task.id} is a request, and only a task to prevent a mistake takes a journey; "
                "use `oko tasks mark`"
            )
        if mechanism.state == "dropped":
            raise Refusal(f"{task.id} is dropped; `oko tasks mark {task.id} ready` restores it")
        product_id, _ = product_named(connection, str(task.product))
        journey_id, _ = records.add_statement(connection, "journey", product_id, evidence, by)
        mechanisms.save(connection, replace(mechanism, journey_id=journey_id))
        owners.note(connection, task.id, "journey", f"judgment {journey_id}", by)
        refresh_mechanism(connection, mechanism.shape_id)
        return task_named(connection, task.id)


def _stopped(connection: Connection, settings: Settings) -> list[str]:
    seen = (observe(connection, settings, role) for role in roles.at(connection).values())
    return [each.session for each in seen if each.presence.alive is False]


def _set_cause(connection: Connection, task_id: str, cause: str | None) -> None:
    if (mechanism := mechanisms.find(connection, task_id)) and mechanism.state == "ready":
        mechanisms.save(connection, replace(mechanism, pending_cause=cause))
