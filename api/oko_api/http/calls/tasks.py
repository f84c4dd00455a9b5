"""The task ledger."""

from typing import Literal

from oko.labels import Kind
from oko.settings import Settings
from oko_api.filters import MessageName
from oko_api.http.registry import operation
from oko_api.http.requests import Filtered, Given, Id, Listing, Name, Named, Signed, Words
from oko_api.operations.reports import snapshot
from oko_api.operations.reports.snapshot import FrustrationScan, Snapshot
from oko_api.operations.tasks import ownership, readings, tasks
from oko_api.operations.tasks.ownership import Continued
from oko_api.operations.tasks.tasks import Link, TaskDetail, TaskList
from oko_store.sessions.messages import Message
from oko_store.tasks.ledger import NewMark
from oko_store.tasks.task_lists import Task


class TaskListing(Listing):
    states: tuple[
        Literal["ready", "claimed", "done", "not_done", "unfinished", "unproven", "dropped"], ...
    ] = ()


class Mark(Signed):
    state: Literal["done", "not_done", "dropped", "ready"]
    reason: Words | None = None
    missing: tuple[Words, ...] = ()


class NewLink(Given):
    message: Id
    target: Id
    remove: bool = False
    by: Name = "operator"


class OwnReading(Signed):
    kind: Kind
    frustrated: bool | None = None


class Claim(Named):
    session: Id


class Release(Signed):
    session: Id | None = None


class Continuation(Given):
    session: Id
    to: Id | None = None
    by: Name = "operator"


class Journey(Signed):
    evidence: Words


@operation("tasks.list")
def list_tasks(settings: Settings, given: TaskListing) -> TaskList:
    """List tasks, newest first, with the messages that are still unread."""
    return tasks.list_tasks(settings, given.filters, given.states, given.limit)


@operation("tasks.show")
def show_task(settings: Settings, given: Named) -> TaskDetail:
    """A task with its verdict, quotes, messages and history."""
    return tasks.show_task(settings, given.id)


@operation("tasks.mark")
def mark(settings: Settings, given: Mark) -> Task:
    """Record the operator's own word on a task."""
    new = NewMark(given.state, given.reason, [*given.missing], given.by)
    return tasks.mark_task(settings, given.id, new)


@operation("tasks.link")
def link(settings: Settings, given: NewLink) -> Link:
    """Tie a message to a task or a defect, or drop that link."""
    message = MessageName(given.message)
    return tasks.link_message(settings, message, given.target, given.by, remove=given.remove)


@operation("tasks.kind")
def kind(settings: Settings, given: OwnReading) -> Message:
    """Record the operator's own reading of a message."""
    message = MessageName(given.id)
    return readings.record_kind(settings, message, given.kind, given.frustrated, given.by)


@operation("tasks.claim")
def claim(settings: Settings, given: Claim) -> Task:
    """Give a task to a session that works in its product."""
    return ownership.claim_task(settings, given.id, given.session)


@operation("tasks.release_claim")
def release(settings: Settings, given: Release) -> Task:
    """Leave a task without an owner."""
    return ownership.release_task(settings, given.id, given.session, given.by)


@operation("tasks.continue")
def continue_work(settings: Settings, given: Continuation) -> Continued:
    """Hand a stopped session's work on."""
    return ownership.continue_work(settings, given.session, given.to, given.by)


@operation("tasks.journey")
def journey(settings: Settings, given: Journey) -> Task:
    """Record the real journey that a mechanism task needs."""
    return ownership.record_journey(settings, given.id, given.evidence, given.by)


@operation("stats.snapshot")
def totals(settings: Settings, given: Filtered) -> Snapshot:
    """Totals of what is already judged."""
    return snapshot.snapshot(settings, given.filters)


@operation("frustration.scan")
def frustration(settings: Settings, given: Listing) -> FrustrationScan:
    """The messages that were read as frustrated."""
    return snapshot.scan_frustration(settings, given.filters, given.limit)
