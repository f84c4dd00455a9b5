"""The measures that read live executors' transcripts, where the others read the registers."""

from datetime import UTC, datetime, timedelta

from oko.executors import EXECUTOR
from oko.occupation import AWAITING_MODEL, IDLE
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.linkage.executors import sight
from oko_store.database import Connection
from oko_store.defects.measures import Measured
from oko_store.defects.signals import Signal
from oko_store.supervision import roles

STATES = {"idle_executors": IDLE, "stuck_model_calls": AWAITING_MODEL}


def read(connection: Connection, settings: Settings, signal: Signal) -> list[Measured]:
    limit, members = datetime.now(UTC) - timedelta(hours=signal.window_hours or 0), []
    for role in roles.at(connection).values():
        if role.role != EXECUTOR:
            continue
        seen = sight(connection, settings, role)
        if seen.unreadable and seen.product in (None, signal.product):
            raise Refusal(seen.unreadable)
        if seen.alive and seen.product == signal.product:
            if seen.transcript_unread:
                raise Refusal(seen.transcript_unread)
            if seen.state == STATES[signal.measure] and seen.since and seen.since <= limit:
                members.append(role.session)
    return [Measured(signal.product, len(members), members)]
