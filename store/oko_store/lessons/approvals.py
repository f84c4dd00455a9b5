"""Proposed changes outside Oko, and each decision. Hold `Lock.DEFECTS` to change them."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows, value
from oko_store.scope import PAGE, PRODUCT_ID, Scope

LESSON, SEND = "lesson", "send"

_ASSIGNMENT = """
    concat(t.owner, ' ', (SELECT max(id) FROM task_history
                          WHERE task_id = t.id AND change IN ('assigned', 'continued')))
"""
_AWAITS_ITS_OWNER = """
    mechanisms k JOIN tasks t ON t.id = k.task_id JOIN shapes h ON h.id = k.shape_id
    WHERE k.state = 'ready' AND t.owner IS NOT NULL AND NOT t.claimed
"""


@dataclass(frozen=True)
class Proposal:
    kind: str
    product: str | None
    """None for a lesson that is to hold everywhere."""
    subject: str
    """The lesson, or the mechanism task."""
    target: str
    """The lesson's first file, or the session."""
    target_state: str
    text: str
    proposed_by: str


@dataclass(frozen=True)
class StoredApproval(Proposal):
    id: str
    state: str
    proposed_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    reason: str | None
    change: str | None
    send_id: str | None


@dataclass(frozen=True)
class Decision:
    state: str
    decided_by: str
    reason: str | None = None
    change: str | None = None
    send_id: str | None = None


@dataclass(frozen=True)
class Assignment:
    task: str
    owner: str
    state: str
    product: str
    shape: str
    members: list[str]
    is_proposed: bool
    pending_cause: str | None


def newest_first(
    connection: Connection,
    scope: Scope,
    *,
    only_pending: bool = False,
    limit: int | None = None,
    named: str | None = None,
    before: datetime | None = None,
) -> list[StoredApproval]:
    columns = (f"a.{name}" for name in StoredApproval.__dataclass_fields__ if name != "product")
    query = f"""
        SELECT {", ".join(columns)}, p.name AS product
        FROM approvals a LEFT JOIN products p ON p.id = a.product_id
        WHERE a.id = coalesce(%(named)s, a.id) AND (a.state = 'pending' OR NOT %(only_pending)s)
          AND (%(product)s::text IS NULL OR a.product_id IS NULL OR a.product_id = {PRODUCT_ID})
          AND a.proposed_at < coalesce(%(before)s::timestamptz, 'infinity')
        ORDER BY a.number DESC {PAGE}
    """
    values = scope.values(limit=limit, named=named, only_pending=only_pending, before=before)
    return rows(connection, StoredApproval, query, values)


def propose(connection: Connection, new: Proposal) -> str:
    supersede(connection, new.subject, "a later proposal replaced it")
    query = f"""
        INSERT INTO approvals (kind, product_id, subject, target, target_state, text, proposed_by)
        VALUES (%(kind)s, {PRODUCT_ID}, %(subject)s, %(target)s, %(target_state)s, %(text)s,
                %(proposed_by)s) RETURNING id
    """
    return str(value(connection, query, vars(new)))


def supersede(connection: Connection, subject: str, reason: str) -> None:
    query = """
        UPDATE approvals SET state = 'superseded', decided_at = now(), reason = %s
        WHERE subject = %s AND state = 'pending'
    """
    connection.execute(query, (reason, subject))


def decide(connection: Connection, approval_id: str, decision: Decision) -> None:
    query = """
        UPDATE approvals SET (state, decided_by, decided_at, reason, change, send_id) =
            (%(state)s, %(decided_by)s, now(), %(reason)s, %(change)s, %(send_id)s)
        WHERE id = %(id)s
    """
    connection.execute(query, vars(decision) | {"id": approval_id})


def follow_own_edit(connection: Connection, before: str, after: str) -> None:
    """Updates a file's digest in its pending proposals, so Oko's own edit outdates none."""
    query = "UPDATE approvals SET target_state = replace(target_state, %s, %s) WHERE state = %s"
    connection.execute(query, (before, after, "pending"))


def has_created(connection: Connection, path: str) -> bool:
    query = "SELECT true FROM approvals WHERE kind = %s AND strpos(change, %s) > 0 LIMIT 1"
    return bool(value(connection, query, (LESSON, f"--- /dev/null\n+++ {path}\n")))


def assignments(connection: Connection) -> list[Assignment]:
    """The open mechanism tasks that have an owner who has not taken them up."""
    query = f"""
        SELECT t.id AS task, t.owner, {_ASSIGNMENT} AS state, h.name AS shape, k.members,
               (SELECT name FROM products WHERE id = h.product_id) AS product, k.pending_cause,
               {_ASSIGNMENT} IN (SELECT target_state FROM approvals WHERE subject = t.id
               ) AS is_proposed
        FROM {_AWAITS_ITS_OWNER} ORDER BY h.number
    """
    return rows(connection, Assignment, query)
