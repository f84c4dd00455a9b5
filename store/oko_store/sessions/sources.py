"""The files that have been read, and what each read set aside."""

from dataclasses import dataclass

from psycopg.types.json import Jsonb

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


def record_read(
    connection: Connection, source_id: int, session_id: int | None, stamp: str, tally: Tally
) -> None:
    rejections = [{"line": line, "cause": cause} for line, cause in tally.rejections]
    connection.execute(
        """
        UPDATE sources SET session_id = %s, stamp = %s, rejected = %s, rejections = %s,
                           pending = %s, unknown_types = %s
        WHERE id = %s
        """,
        (
            session_id,
            stamp,
            tally.rejected,
            Jsonb(rejections),
            tally.pending,
            Jsonb(tally.unknown_types),
            source_id,
        ),
    )


def of_session(connection: Connection, session_key: str) -> list[Source]:
    query = f"""
        SELECT {_COLUMNS} FROM sources
        WHERE session_id = (SELECT id FROM sessions WHERE key = %s) ORDER BY path
    """
    return rows(connection, Source, query, (session_key,))


def with_lines_set_aside(connection: Connection, host: str, paths: list[str]) -> list[Source]:
    query = f"""
        SELECT {_COLUMNS} FROM sources
        WHERE host = %s AND path = ANY(%s)
          AND (rejected > 0 OR pending > 0 OR unknown_types <> '{{}}')
        ORDER BY path
    """
    return rows(connection, Source, query, (host, paths))
