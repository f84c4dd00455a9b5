"""Proposes a send for each newly assigned mechanism task. Only an approval makes one."""

from oko.text import printable
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Stage
from oko_store.database import Connection, Lock, lock
from oko_store.fleet.jobs import SETTLEMENT, Job
from oko_store.lessons import approvals
from oko_store.lessons.approvals import SEND, Assignment, Proposal
from oko_store.scope import Scope

_NAMED_INSTANCES = 10


class Dispatch(Stage):
    name, title, queue = "dispatch", "Proposing messages to agents", SETTLEMENT

    def apply(self, connection: Connection, backend: Backend, job: Job) -> None:
        lock(connection, Lock.DEFECTS)
        assigned = approvals.assignments(connection)
        for pending in approvals.newest_first(connection, Scope(), only_pending=True):
            if pending.kind == SEND and pending.subject not in {each.task for each in assigned}:
                approvals.supersede(connection, pending.subject, "the task no longer awaits it")
        for each in assigned:
            if not (each.is_proposed or each.pending_cause):
                text, by = _instruction(each), "the dispatch routine"
                new = Proposal(SEND, each.product, each.task, each.owner, each.state, text, by)
                approvals.propose(connection, new)


def _instruction(assigned: Assignment) -> str:
    instances = ", ".join(assigned.members[-_NAMED_INSTANCES:])
    return printable(
        f'{assigned.task} is yours: build a mechanism that prevents "{assigned.shape}" in '
        f"{assigned.product}. Its instances include {instances}. Look for others of the same "
        "shape, and sweep the source for the same construct, before any repair. "
        f"`oko tasks show {assigned.task}` lists what is owed."
    )


STAGE = Dispatch()
