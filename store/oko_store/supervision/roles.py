"""The tree of supervisors and executors, and each one as its own host last saw it.

Hold `Lock.ROLES` to change the tree.
"""

from dataclasses import dataclass
from datetime import datetime

from oko.executors import Role
from oko_store.database import Connection, first_row, insert_into, rows, value

_COLUMNS = ", ".join(Role.__dataclass_fields__)


def at(connection: Connection, moment: datetime | None = None) -> dict[str, Role]:
    """The roles that held at that moment, or that hold now, by session."""
    held = "since <= %(at)s AND (until IS NULL OR until > %(at)s)" if moment else "until IS NULL"
    query = f"SELECT {_COLUMNS} FROM roles WHERE {held} ORDER BY id"
    return {role.session: role for role in rows(connection, Role, query, {"at": moment})}


def history(
    connection: Connection, since: datetime | None = None, until: datetime | None = None
) -> list[Role]:
    """Every role that was held at some time in the period."""
    query = f"""
        SELECT {_COLUMNS} FROM roles
        WHERE coalesce(until > %s, true) AND coalesce(since < %s, true) ORDER BY id
    """
    return rows(connection, Role, query, (since, until))


def has_had_executors(connection: Connection) -> bool:
    """Whether one was ever adopted, or a session holds a mechanism task without that."""
    query = """
        SELECT EXISTS (SELECT FROM roles WHERE role = 'executor') OR EXISTS (
            SELECT FROM mechanisms JOIN tasks t ON t.id = task_id WHERE t.owner IS NOT NULL)
    """
    return bool(value(connection, query))


def end(connection: Connection, session: str) -> datetime:
    """Ends the session's role, if it has one. Returns the moment, at which a next would begin."""
    now: datetime = value(connection, "SELECT date_trunc('milliseconds', clock_timestamp())")
    query = "UPDATE roles SET until = %s WHERE session = %s AND until IS NULL"
    connection.execute(query, (now, session))
    return now


def adopt(connection: Connection, role: Role) -> Role:
    query = insert_into("roles", vars(role)) + f" RETURNING {_COLUMNS}"
    return rows(connection, Role, query, vars(role) | {"since": end(connection, role.session)})[0]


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


_SIGHTING = ", ".join(Sighting.__dataclass_fields__)


def keep_sighting(connection: Connection, seen: Sighting) -> None:
    connection.execute("DELETE FROM sightings WHERE session = %s", (seen.session,))
    connection.execute(insert_into("sightings", vars(seen)) + " ON CONFLICT DO NOTHING", vars(seen))


def recent_sighting(connection: Connection, role: Role) -> Sighting | None:
    query = f"""
        SELECT {_SIGHTING} FROM sightings
        WHERE session = %s AND seen_at >= greatest(%s, now() - interval '{_FRESH_FOR}')
    """
    return first_row(connection, Sighting, query, (role.session, role.since))
