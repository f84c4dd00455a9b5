"""Gives each open mechanism task an owner. Linkage reads who it should be; settlement writes it."""

import json
from dataclasses import replace

from oko.fields import Record
from oko.mechanisms import choose_owner
from oko.refusals import Refusal
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Outcome, Stage
from oko_actors.registers.executors import observe_executors
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_store.database import Connection, Lock, lock
from oko_store.defects import mechanisms, shapes
from oko_store.fleet import planning
from oko_store.fleet.jobs import LINKAGE, Job
from oko_store.fleet.passes import Pass
from oko_store.tasks import owners
from oko_store.tasks.owners import Holding, OwnerChanged

_ASSIGNMENT = "assignment"


class Reconcile(Stage):
    name, title, queue = "reconcile", "Tracking repeated mistakes", LINKAGE
    other_kinds = (_ASSIGNMENT,)

    def plan(self, connection: Connection, backend: Backend, work: Pass) -> None:
        wanted = mechanisms.to_reconcile(work.scope)
        planning.add_jobs(connection, work, self.name, self.queue, wanted)

    def apply(self, connection: Connection, backend: Backend, job: Job) -> Outcome | None:
        lock(connection, Lock.DEFECTS)
        if job.kind == _ASSIGNMENT:
            return Outcome(cause=_assign(connection, json.loads(job.input)))
        mechanism = refresh_mechanism(connection, job.subject)
        if mechanism and mechanism.state == "ready":
            read = owners.holding(connection, mechanism.task_id)
            decision: Record = {"read": vars(read)}
            executors = observe_executors(connection, backend.settings)
            try:
                product = shapes.product_of(connection, job.subject)
                decision["owner"] = choose_owner(executors, product, read.owner)
            except Refusal as refusal:
                decision["cause"] = str(refusal)
            planning.add_settlement(connection, job, _ASSIGNMENT, decision)
        return None


def _assign(connection: Connection, decision: Record) -> str | None:
    """Writes the decision, and returns the refusal if the task's owner has changed since."""
    read, lost_race = Holding(**decision["read"]), None
    mechanism = mechanisms.find(connection, read.task_id)
    if mechanism and mechanism.state == "ready":
        owner = decision.get("owner", read.owner)
        try:
            owners.swap(connection, read, owner, claimed=read.claimed and owner == read.owner)
            if owner != read.owner:
                moved = f", from {read.owner}" if read.owner else ""
                owners.note(connection, read.task_id, "assigned", f"to {owner}{moved}")
        except OwnerChanged as changed:
            lost_race = f"{changed}; the reconciliation was refused, so run it again"
        cause = lost_race or decision.get("cause")
        mechanisms.save(connection, replace(mechanism, pending_cause=cause))
    return lost_race


STAGE = Reconcile()
