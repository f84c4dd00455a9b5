"""What lies before a period in which nothing happened."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from oko.lake.discovery import discover
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.operations.connection import registers
from oko_store.scope import Scope
from oko_store.sessions import sessions, sources


@dataclass(frozen=True)
class Earlier:
    sessions: int
    unindexed_files: int
    newest: datetime


def before_empty_period(settings: Settings, since: datetime, product: str | None) -> Earlier | None:
    """Returns None if a session was active in the period, or none before it."""
    with registers(settings) as connection:
        stored, newest = sessions.count_and_newest(connection, Scope(product=product))
        if newest and newest >= since:
            return None
        indexed = sources.stamps(connection, settings.host)
    times: list[datetime] = []
    if product is None:  # a file's product is not known until it is read
        with suppress(Refusal):
            unread = (file for file in discover(settings).files if str(file.path) not in indexed)
            times = [datetime.fromtimestamp(file.modified, UTC) for file in unread]
    older = [time for time in times if time < since]
    latest = max(filter(None, (newest, *older)), default=None)
    return Earlier(stored, len(older), latest) if latest else None
