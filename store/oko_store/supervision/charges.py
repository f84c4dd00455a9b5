"""Compiler errors, each charged to the commit, session and model that made it."""

from dataclasses import dataclass
from datetime import datetime

from oko.commits import COMMIT_LINE
from oko_store.database import Connection, insert_into, rows

NO_SESSION = "no indexed transcript reports that commit"


@dataclass(frozen=True)
class NewCharge:
    product_id: int
    repository: str
    revision: str
    path: str
    line: int
    message: str
    commit: str | None
    unresolved: str


@dataclass(frozen=True)
class Charge:
    id: str
    product: str
    repository: str
    revision: str
    path: str
    line: int
    message: str
    commit: str | None
    session: str | None
    model: str | None
    unresolved: str | None
    assigned_by: str | None


@dataclass(frozen=True)
class Author:
    commit: str
    session: str
    model: str | None


def add(connection: Connection, new: NewCharge) -> bool:
    """Stores the charge unless it is already there. Returns whether it is new."""
    query = insert_into("charges", vars(new)) + " ON CONFLICT DO NOTHING"
    return bool(connection.execute(query, vars(new)).rowcount)


def oldest_first(connection: Connection, before: datetime | None = None) -> list[Charge]:
    query = """
        SELECT c.id, p.name AS product, repository, revision, path, line, message, commit, session,
               model, unresolved, assigned_by
        FROM charges c JOIN products p ON p.id = c.product_id
        WHERE imported_at < coalesce(%s::timestamptz, 'infinity') ORDER BY number
    """
    return rows(connection, Charge, query, (before,))


def authors(connection: Connection, commits: list[str]) -> list[Author]:
    """The first session whose git reported each, in the result of a call that commits.

    After a quiet commit, that is the first one which the same call goes on to print.
    """
    query = r"""
        SELECT DISTINCT ON (commit) commit, s.key AS session, call.model
        FROM current_events e JOIN sessions s ON s.id = e.session_id,
             unnest(%(commits)s::text[]) commit,
             LATERAL (SELECT model, text FROM current_events
                      WHERE session_id = e.session_id AND position < e.position
                        AND type = 'tool_call' AND call_id IS NOT DISTINCT FROM e.call_id
                      ORDER BY position DESC LIMIT 1) call
        WHERE e.type = 'tool_result' AND e.text LIKE ANY(%(likes)s) AND (
            call.text ~ 'commit|cherry-pick|revert|rebase|merge' AND EXISTS (
                SELECT FROM regexp_matches(e.text, %(line)s, 'gn') reported
                WHERE starts_with(commit, reported[2]))
            OR call.text ~ 'commit .*(-q|--quiet).*git .*(log|rev-parse|show)'
            AND starts_with(commit, substring(e.text FROM '(?n)^(?:commit )?([0-9a-f]{7,64})\y')))
        ORDER BY commit, e.at, e.copied NULLS FIRST, s.last_at
    """
    likes = [f"%{commit[:7]}%" for commit in commits]
    return rows(
        connection, Author, query, {"line": COMMIT_LINE, "commits": commits, "likes": likes}
    )


def attribute(
    connection: Connection, charge_id: str, session: str | None, model: str | None, by: str | None
) -> None:
    query = """
        UPDATE charges SET session = %s, model = %s, assigned_by = %s, unresolved = NULL
        WHERE id = %s
    """
    connection.execute(query, (session, model, by, charge_id))
