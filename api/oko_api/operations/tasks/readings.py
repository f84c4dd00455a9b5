"""Readings: the model's, and the ones that a person or a session records."""

from dataclasses import dataclass
from typing import Annotated

from oko.fields import Record
from oko.labels import KINDS
from oko.settings import Settings
from oko_actors.registers.steering import record_reading
from oko_api.filters import MessageName
from oko_api.operations.connection import registers, retry_on_deadlock
from oko_api.operations.declaration import Count, Id, Local, Name, PassFilters, one_of, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.coverage import PendingCause, coverage_of
from oko_api.operations.naming import message_of
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.scope import Scope
from oko_store.sessions import messages
from oko_store.sessions.messages import Message, ReadMessage
from oko_store.tasks.audit import ReadingCoverage, unread_in


@dataclass(frozen=True)
class UnreadByCause(ReadingCoverage):
    causes: list[PendingCause]


@dataclass(frozen=True)
class ReadReport:
    read: list[ReadMessage]
    refusal: str | None
    answers: Record | None
    pass_id: str
    coverage: UnreadByCause
    usage: dict[str, Usage]


@operation("tasks.read")
def reading_request(filters: PassFilters, limit: Count | None = None) -> PassRequest:
    """Read the messages that have no reading, oldest first."""
    return PassRequest.of("tasks read", filters, limit=limit)


def read_messages(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> ReadReport:
    with after_pass(settings, request, on_progress) as (ended, connection):
        work = ended.work
        causes = coverage_of(connection, work.scope).reading.causes
        return ReadReport(
            read=messages.read_in(connection, work.id),
            refusal=work.refusal,
            answers=work.answers,
            pass_id=work.id,
            coverage=UnreadByCause(**vars(unread_in(connection, work.scope)), causes=causes),
            usage=calls.usage(connection, work.id),
        )


@operation("tasks.kind")
@retry_on_deadlock
def record_kind(
    settings: Settings,
    id: Id,
    kind: Annotated[str, one_of(*KINDS)],
    frustrated: bool | None = None,
    by: Name = "operator",
    ordinal: Local[int | None] = None,
) -> Message:
    """Record the operator's own reading of a message.

    With an ordinal, `id` names the session that holds it.
    """
    with registers(settings) as connection, connection.transaction():
        message_id = message_of(connection, MessageName(id, ordinal))
        record_reading(connection, message_id, kind, frustrated, by)
        return messages.oldest_first(connection, Scope(message_id=message_id))[0]
