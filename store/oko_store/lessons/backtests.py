"""The stored history that a guard is tested on. Excluded sessions are no part of it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import starmap
from typing import NamedTuple

from oko_store.database import Connection, rows, streamed
from oko_store.scope import IS_TRANSCRIPT, PRODUCT_ID, may_be_sent

_IN_SCOPE = f"""
    {IS_TRANSCRIPT} AND {may_be_sent("s.id")}
    AND (%(product)s::text IS NULL OR s.product_id = {PRODUCT_ID})
"""
_IS_CALL = "e.type = 'tool_call' AND lower(e.tool_name) = ANY(%(tools)s)"


class Step(NamedTuple):
    id: int
    session_id: int
    type: str
    tool_name: str | None
    call_id: str | None
    is_error: bool | None
    text: str
    """Empty unless it is a call of one of the tools asked for."""


@dataclass(frozen=True)
class Placed:
    id: int
    session_id: int
    position: int
    session_key: str
    at: datetime | None
    sender: str
    tool_name: str | None
    text: str
    cited_by: str | None
    """A defect that cites it."""


@dataclass(frozen=True)
class DefectTurn:
    """A turn in which a defect happened: the positions between two of the operator's messages."""

    defect: str
    session_id: int
    after: int
    before: int
    event_id: int
    quote: str


def directories(connection: Connection, product: str | None) -> dict[int, str | None]:
    query = f"SELECT s.id, s.directory FROM sessions s WHERE {_IN_SCOPE}"
    return dict(connection.execute(query, {"product": product}).fetchall())


def calls(connection: Connection, sessions: list[int], tools: Collection[str]) -> Iterator[Step]:
    """Yields the calls of these tools, in no order."""
    query = f"""
        SELECT id, session_id, type, tool_name, NULL, NULL, text FROM current_events e
        WHERE session_id = ANY(%(sessions)s) AND {_IS_CALL}
    """
    values = {"sessions": sessions, "tools": list(tools)}
    return starmap(Step, streamed(connection, query, values))


def steps(connection: Connection, sessions: list[int], tools: Collection[str]) -> Iterator[Step]:
    """Yields each session's calls, results, answers and operator's messages, in order."""
    query = f"""
        SELECT id, session_id, type, tool_name, call_id, is_error,
               CASE WHEN {_IS_CALL} THEN text ELSE '' END
        FROM current_events e WHERE session_id = ANY(%(sessions)s)
          AND (type IN ('tool_call', 'tool_result') OR sender = 'operator'
               OR (type = 'assistant' AND sender = 'agent' AND NOT sidechain))
        ORDER BY session_id, position
    """
    values = {"sessions": sessions, "tools": list(tools)}
    return starmap(Step, streamed(connection, query, values))


def placed(connection: Connection, event_ids: list[int]) -> list[Placed]:
    """Loads the events, newest first."""
    query = """
        SELECT e.id, e.session_id, e.position, s.key AS session_key, e.sender, e.tool_name, e.text,
               coalesce(e.at, s.active_at) AS at, cited.defect AS cited_by
        FROM unnest(%(ids)s::bigint[]) wanted (id) JOIN events e USING (id)
        JOIN sessions s ON s.id = e.session_id
        LEFT JOIN (SELECT c.event_id, min(v.defect_id) AS defect FROM defect_evidence v
                   JOIN citations c USING (judgment_id) WHERE v.stands GROUP BY 1
        ) cited ON cited.event_id = e.id
        ORDER BY at DESC NULLS LAST, e.id DESC
    """
    return rows(connection, Placed, query, {"ids": event_ids})


def titles(connection: Connection, defect_ids: list[str]) -> dict[str, str]:
    query = f"""
        SELECT id, title FROM defects d WHERE id = ANY(%s) AND NOT EXISTS (
            SELECT FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
            WHERE v.defect_id = d.id AND NOT {may_be_sent("q.session_id")})
        ORDER BY number
    """
    return dict(connection.execute(query, (defect_ids,)).fetchall())


def turns_of(connection: Connection, defect_ids: list[str]) -> list[DefectTurn]:
    """Lists the turn of each act that a defect cites; with none, the one before its complaint."""
    query = """
        SELECT defect, session_id, event_id, quote,
               coalesce((SELECT max(position) FROM current_events WHERE sender = 'operator'
                         AND session_id = cited.session_id AND position < cited.position), -1
               ) AS after,
               coalesce((SELECT min(position) FROM current_events WHERE sender = 'operator'
                         AND session_id = cited.session_id AND position >= cited.position),
                        2147483647) AS before
        FROM (
            SELECT v.defect_id AS defect, e.session_id, e.position, c.event_id, c.quote,
                   rank() OVER (PARTITION BY v.subject_id ORDER BY e.sender = 'agent' DESC,
                                c.role IS NOT DISTINCT FROM 'asked')
            FROM defect_evidence v JOIN citations c USING (judgment_id)
            JOIN events e ON e.id = c.event_id
            WHERE v.defect_id = ANY(%s) AND e.sender <> 'tool'
        ) cited WHERE rank = 1 ORDER BY event_id
    """
    return rows(connection, DefectTurn, query, (defect_ids,))
