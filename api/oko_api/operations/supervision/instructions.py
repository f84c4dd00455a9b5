"""Instructions: the sends that are bound to a defect, and whether each was followed."""

from collections import Counter
from dataclasses import dataclass

from oko.lake.discovery import discover_everywhere, key_of
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Count, Id, Offset, Time, operation
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.naming import defect_named
from oko_api.operations.sessions.catalogue import list_sessions
from oko_api.operations.supervision.roles import session_or_role
from oko_store.judging import calls
from oko_store.judging.calls import Usage
from oko_store.sessions import sources
from oko_store.supervision import sends
from oko_store.supervision.sends import Instruction

_STATES = ("sent", "followed", "ignored", "not_supervisor")


@dataclass(frozen=True)
class Settled:
    pass_id: str
    instructions: list[Instruction]
    states: dict[str, int]
    usage: dict[str, Usage]
    refusal: str | None


@operation("instructions.list")
def list_instructions(
    settings: Settings,
    session: Id | None = None,
    defect: Id | None = None,
    limit: Count | None = None,
    offset: Offset = 0,
    until: Time | None = None,
) -> list[Instruction]:
    """List the defect-bound sends, and whether each was followed."""
    with registers(settings) as connection:
        key = session and session_or_role(connection, settings, session)
        found = sends.instructions(connection, key, defect and defect_named(connection, defect).id)
    return [each for each in found if until is None or each.sent_at < until][offset:][:limit]


def newest_instructions(settings: Settings, filters: Filters, limit: int) -> list[Instruction]:
    """Lists instructions by when they were sent and by their recipients, newest first."""
    found = [
        each
        for each in reversed(list_instructions(settings, filters.session))
        if (filters.since is None or each.sent_at >= filters.since)
        and (filters.until is None or each.sent_at < filters.until)
    ]
    recipients = Filters(product=filters.product, runtime=filters.runtime, model=filters.model)
    if recipients != Filters():
        keys = {session.session_key for session in list_sessions(settings, recipients, None)}
        found = [each for each in found if each.session in keys]
    return found[filters.offset :][:limit]


@operation("instructions.settle")
def settle_request(settings: Settings, session: Id | None = None) -> PassRequest:
    """Judge whether defect-bound sends were followed.

    It reads only the recipients' files, and their native ones too, since a Lake can lag.
    """
    found = None
    if session is None:
        with registers(settings) as connection:
            wanted = set(sends.recipients(connection))
            known = sources.session_keys(connection, settings.host)
        found = discover_everywhere(settings)
        found.files = [
            f for f in found.files if wanted and (known.get(str(f.path)) or key_of(f, "")) in wanted
        ]
    return PassRequest.of("instructions settle", Filters(session), files=found)


def settle(settings: Settings, request: PassRequest, on_progress: OnProgress | None) -> Settled:
    with after_pass(settings, request, on_progress) as (ended, connection):
        work = ended.work
        found = sends.instructions(connection, work.session_key)
        states = dict.fromkeys(_STATES, 0) | Counter(each.state for each in found)
        return Settled(work.id, found, states, calls.usage(connection, work.id), work.refusal)
