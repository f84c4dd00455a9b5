"""Reconciling a mechanism task: linkage reads who should own it, and settlement writes that."""

import json
from dataclasses import replace

from oko.fields import Record
from oko.mechanisms import choose_owner
from oko.refusals import Refusal
from oko_actors.linkage.executors import observe_executors
from oko_actors.settlement.shapes import refresh_mechanism
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Lock, lock
from oko_store.defects import mechanisms, shapes
from oko_store.fleet import jobs, planning
from oko_store.fleet.jobs import Job
from oko_store.tasks import owners
from oko_store.tasks.owners import Holding, OwnerChanged


def reconcile(place: Workplace, job: Job) -> None:
    def decide(connection: Connection) -> None:
        lock(connection, Lock.DEFECTS)
        mechanism = refresh_mechanism(connection, job.subject)
        jobs.end(connection, job)
        if mechanism is None or mechanism.state != "ready":
            return
        read = owners.holding(connection, mechanism.task_id)
        decision: Record = {"read": vars(read)}
        executors = observe_executors(connection, place.settings)
        try:
            product = shapes.product_of(connection, job.subject)
            decision["owner"] = choose_owner(executors, product, read.owner)
        except Refusal as refusal:
            decision["cause"] = str(refusal)
        planning.follow_with_settlement(connection, job, planning.ASSIGNMENT, decision)

    place.database.run(decide)


def assign(place: Workplace, job: Job) -> None:
    decision = json.loads(job.input)
    read = Holding(**decision["read"])

    def apply(connection: Connection) -> None:
        lock(connection, Lock.DEFECTS)
        mechanism, lost_race = mechanisms.find(connection, read.task_id), None
        if mechanism and mechanism.state == "ready":
            try:
                _hand_over(connection, read, decision.get("owner", read.owner))
            except OwnerChanged as changed:
                lost_race = f"{changed}; the reconciliation was refused, so run it again"
            cause = lost_race or decision.get("cause")
            mechanisms.save(connection, replace(mechanism, pending_cause=cause))
        jobs.end(connection, job, cause=lost_race)

    place.database.run(apply)


def _hand_over(connection: Connection, read: Holding, owner: str | None) -> None:
    owners.swap(connection, read, owner, claimed=read.claimed and owner == read.owner)
    if owner != read.owner:
        moved = f", from {read.owner}" if read.owner else ""
        owners.note(connection, read.task_id, "assigned", f"to {owner}{moved}")
