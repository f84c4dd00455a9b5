"""How far linkage has come with each session."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from oko_store.database import Connection, value
from oko_store.fleet.planning import IN_SESSIONS, Wanted
from oko_store.scope import ACTIVE_IN_SCOPE, Scope


@dataclass(frozen=True)
class Progress:
    column: str
    inputs: str
    """An expression on `sessions s` that changes with whatever the stage reads."""

    @property
    def now(self) -> str:
        """Takes `rules`: the version of the rules that the stage applies."""
        return f"concat_ws(' ', %(rules)s::text, s.events, {self.inputs})"

    @property
    def is_behind(self) -> str:
        return f"s.{self.column} IS DISTINCT FROM {self.now}"

    def behind(self, scope: Scope, rules: str) -> Wanted:
        """Selects the sessions that changed since the stage last saw them under these rules."""
        query = f"""
            SELECT s.key AS subject, {self.now} AS input, NULL::bigint AS lane, s.id AS session_id
            FROM sessions s WHERE {ACTIVE_IN_SCOPE} AND {IN_SESSIONS} AND {self.is_behind}
            ORDER BY s.active_at DESC
        """
        return Wanted(query, scope.values(rules=rules))


SURVEYED = Progress("surveyed", "(SELECT count(*) FROM messages WHERE session_id = s.id)")
# A new judgment has a higher id than the one that it replaces, so the sum tells them apart.
DERIVED = Progress(
    "derived",
    """(SELECT concat(count(*), ' ', sum(judgment_id),
                     ' ' || nullif(count(*) FILTER (WHERE failures > 0), 0)) FROM subjects
        WHERE session_id = s.id AND question = 'reading' AND NOT retired)""",
)


def catch_up(connection: Connection, progress: Progress, key: str, rules: str) -> int | None:
    """Locks the session against intake, and returns its id unless it has been forgotten.

    Call it before reading, so that whatever lands meanwhile leaves the session behind again.
    """
    connection.execute("SELECT FROM sessions WHERE key = %s FOR NO KEY UPDATE", (key,))
    query = (
        f"UPDATE sessions s SET {progress.column} = {progress.now} WHERE key = %(key)s RETURNING id"
    )
    session_id: int | None = value(connection, query, {"key": key, "rules": rules})
    return session_id


def fall_behind(connection: Connection, progress: Progress, session_id: int) -> None:
    """Has the stage see the session again, even if its counts are as they were."""
    name = progress.column
    query = f"UPDATE sessions SET {name} = NULL WHERE id = %s AND {name} IS NOT NULL"
    connection.execute(query, (session_id,))


@contextmanager
def staying_surveyed(connection: Connection, session_id: int) -> Iterator[None]:
    """Keeps a session's windows of calls, if they were up to date, whatever the block changes."""
    rules = value(
        connection, "SELECT split_part(surveyed, ' ', 1) FROM sessions WHERE id = %s", (session_id,)
    )
    values = {"id": session_id, "rules": rules}
    query = f"SELECT {SURVEYED.is_behind} FROM sessions s WHERE id = %(id)s"
    was_behind = value(connection, query, values)
    yield
    if not was_behind:
        query = f"UPDATE sessions s SET surveyed = {SURVEYED.now} WHERE id = %(id)s"
        connection.execute(query, values)
