"""The measures that read live executors' transcripts, where the others read the registers."""

from datetime import UTC, datetime, timedelta

from oko.lake.own_files import own_file
from oko.lake.tail import unreadable
from oko.occupation import AWAITING_MODEL, IDLE, occupation_of
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.linkage.executors import observe_executors
from oko_store.database import Connection
from oko_store.measures import Measured
from oko_store.signals import Signal

STATES = {"idle_executors": IDLE, "stuck_model_calls": AWAITING_MODEL}


def read(connection: Connection, settings: Settings, signal: Signal) -> list[Measured]:
    limit, members = datetime.now(UTC) - timedelta(hours=signal.window_hours or 0), []
    for executor in observe_executors(connection, settings):
        if executor.presence.unreadable and executor.product in (None, signal.product):
            raise Refusal(executor.presence.unreadable)
        if executor.works_in(signal.product):
            file = own_file(settings, executor.session)
            try:
                doing = occupation_of(file.open())
            except OSError as error:
                raise unreadable(file.path, error) from None
            if doing and doing.state == STATES[signal.measure] and doing.since <= limit:
                members.append(executor.session)
    return [Measured(signal.product, len(members), members)]
