"""The files that have been read, and what each read set aside."""

from collections.abc import Container
from dataclasses import dataclass

from psycopg.types.json import Jsonb

from oko.events import SCRIPTED_KEY
from oko.lake.discovery import READER_VERSION
from oko.lake.records import Tally
from oko_store.database import Connection, rows, value


@dataclass(frozen=True)
class Source:
    path: str
    origin: str
    rejected: int
    rejections: list[dict[str, int | str]]
    pending: int
    unknown_types: dict[str, int]


@dataclass(frozen=True)
class LastRead:
    session_id: int | None
    size: int
    is_outdated: bool
    """It stored events by other rules than today's."""
    checksum: bytes | None
    checkpoint: bytes | None
    scripts_count: bool

    def holds(self, session_id: int, checksum: bytes | None) -> bool:
        """Whether what it stored stands, given the checksum that its bytes have now."""
        is_same = self.session_id == session_id and self.checksum == checksum
        return is_same and checksum is not None and not self.is_outdated


_COLUMNS = "path, origin, rejected, rejections, pending, unknown_types"


def stamps(connection: Connection, host: str) -> dict[str, str]:
    query = "SELECT path, stamp FROM sources WHERE host = %s AND stamp IS NOT NULL"
    return dict(connection.execute(query, (host,)).fetchall())


def session_keys(connection: Connection, host: str) -> dict[str, str]:
    """The session that each file was found to hold."""
    query = "SELECT path, key FROM sources f JOIN sessions s ON s.id = f.session_id WHERE host = %s"
    return dict(connection.execute(query, (host,)).fetchall())


def claim(connection: Connection, host: str, path: str, origin: str) -> int:
    """Creates or finds the file's row, and locks it until the transaction ends."""
    query = """
        INSERT INTO sources (host, path, origin) VALUES (%s, %s, %s)
        ON CONFLICT (host, path) DO UPDATE SET origin = excluded.origin RETURNING id
    """
    return int(value(connection, query, (host, path, origin)))


def last_read(connection: Connection, source_id: int) -> LastRead:
    """A checkpoint is no use where the Lake and a runtime's file must be aligned."""
    query = """
        SELECT session_id, coalesce(nullif(split_part(stamp, ':', 2), ''), '0')::bigint AS size,
               coalesce(session_id IS NOT NULL AND stamp <> '' AND stamp NOT LIKE %s, false)
                   AS is_outdated,
               checksum, scripts_count,
               CASE WHEN NOT EXISTS (SELECT FROM sources WHERE session_id = f.session_id
                                       AND origin <> f.origin) THEN checkpoint END AS checkpoint
        FROM sources f, store WHERE f.id = %s
    """
    return rows(connection, LastRead, query, (f"{READER_VERSION}:%", source_id))[0]


def has_outdated(connection: Connection, session_id: int, origin: str) -> bool:
    """Whether the session has events from a file that was last read by other rules."""
    query = """
        SELECT EXISTS (
            SELECT FROM sources f WHERE session_id = %s AND origin = %s AND stamp <> ''
              AND stamp NOT LIKE %s AND EXISTS (
                  SELECT FROM current_events WHERE session_id = f.session_id AND source_id = f.id))
    """
    return bool(value(connection, query, (session_id, origin, f"{READER_VERSION}:%")))


def scripts_count(connection: Connection) -> bool:
    return bool(value(connection, "SELECT scripts_count FROM store"))


def count_scripts(connection: Connection, *, counted: bool) -> None:
    """Sets whether scripted prompts are the operator's, and has their files read again."""
    query = f"""
        WITH changed AS (
            UPDATE store SET scripts_count = %(counted)s WHERE scripts_count <> %(counted)s
            RETURNING 1)
        UPDATE sources SET stamp = '0' || substr(stamp, strpos(stamp, ':'))
        WHERE stamp <> '' AND EXISTS (SELECT FROM changed)
          AND id IN (SELECT source_id FROM current_events WHERE extra ? '{SCRIPTED_KEY}')
    """
    connection.execute(query, {"counted": counted})


def record_read(
    connection: Connection,
    source_id: int,
    session_id: int | None,
    stamp: str,
    tally: Tally,
    checksum: bytes | None = None,
    checkpoint: bytes | None = None,
) -> None:
    rejections = [{"line": line, "cause": cause} for line, cause in tally.rejections]
    connection.execute(
        """
        UPDATE sources SET session_id = %s, stamp = %s, rejected = %s, rejections = %s,
                           pending = %s, unknown_types = %s, checksum = %s, checkpoint = %s
        WHERE id = %s
        """,
        (
            session_id,
            stamp,
            tally.rejected,
            Jsonb(rejections),
            tally.pending,
            Jsonb(tally.unknown_types),
            checksum,
            checkpoint,
            source_id,
        ),
    )


def of_session(connection: Connection, session_key: str) -> list[Source]:
    query = f"""
        SELECT {_COLUMNS} FROM sources
        WHERE session_id = (SELECT id FROM sessions WHERE key = %s) ORDER BY path
    """
    return rows(connection, Source, query, (session_key,))


def with_lines_set_aside(connection: Connection, host: str, paths: Container[str]) -> list[Source]:
    query = f"""
        SELECT {_COLUMNS} FROM sources
        WHERE host = %s AND (rejected > 0 OR pending > 0 OR unknown_types <> '{{}}') ORDER BY path
    """
    return [source for source in rows(connection, Source, query, (host,)) if source.path in paths]
