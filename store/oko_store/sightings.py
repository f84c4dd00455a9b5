"""Adopted sessions as their own hosts last saw them."""

from dataclasses import dataclass
from datetime import datetime

from oko.executors import Role
from oko_store.database import Connection, rows

_FRESH_FOR = "2 minutes"


@dataclass(frozen=True)
class Sighting:
    session: str
    alive: bool | None
    cwd: str | None
    unreadable: str | None
    product: str | None
    state: str | None = None
    """What its transcript's end says that it is doing."""
    since: datetime | None = None
    transcript_unread: str | None = None


_COLUMNS = ", ".join(Sighting.__dataclass_fields__)


def keep(connection: Connection, seen: Sighting) -> None:
    values = ", ".join(f"%({name})s" for name in vars(seen))
    connection.execute("DELETE FROM sightings WHERE session = %s", (seen.session,))
    connection.execute(
        f"INSERT INTO sightings ({_COLUMNS}) VALUES ({values}) ON CONFLICT DO NOTHING", vars(seen)
    )


def recent(connection: Connection, role: Role) -> Sighting | None:
    query = f"""
        SELECT {_COLUMNS} FROM sightings
        WHERE session = %s AND seen_at >= greatest(%s, now() - interval '{_FRESH_FOR}')
    """
    return next(iter(rows(connection, Sighting, query, (role.session, role.since))), None)
