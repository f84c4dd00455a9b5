"""Mechanism tasks: one for each shape that needs one. Hold `Lock.DEFECTS` to change them."""

from dataclasses import dataclass

from oko_store.database import Connection, first_row, rows
from oko_store.fleet.planning import Wanted
from oko_store.scope import PRODUCT_ID, Scope

NOT_RECONCILED = "it has not been assigned yet; `oko shapes reconcile` does that"


@dataclass(frozen=True)
class Mechanism:
    task_id: str
    shape_id: str
    state: str
    members: list[str]
    paths_found: list[str]
    paths_remaining: list[str]
    missing: list[str]
    journey_id: int | None
    dropped_by: str | None
    pending_cause: str | None


_COLUMNS = ", ".join(Mechanism.__dataclass_fields__)


def find(connection: Connection, name: str) -> Mechanism | None:
    """Finds a mechanism by its task's id, or its shape's."""
    query = f"SELECT {_COLUMNS} FROM mechanisms WHERE %s IN (task_id, shape_id)"
    return first_row(connection, Mechanism, query, (name,))


def create(connection: Connection, shape_id: str) -> Mechanism:
    query = f"""
        WITH task AS (INSERT INTO tasks (id) VALUES ('task-' || %(shape)s) RETURNING id)
        INSERT INTO mechanisms (task_id, shape_id, pending_cause)
        SELECT id, %(shape)s, %(cause)s FROM task RETURNING {_COLUMNS}
    """
    return rows(connection, Mechanism, query, {"shape": shape_id, "cause": NOT_RECONCILED})[0]


def save(connection: Connection, mechanism: Mechanism) -> None:
    values = ", ".join(f"%({name})s" for name in Mechanism.__dataclass_fields__)
    query = f"UPDATE mechanisms SET ({_COLUMNS}) = ({values}) WHERE task_id = %(task_id)s"
    connection.execute(query, vars(mechanism))


def to_reconcile(scope: Scope) -> Wanted:
    """Selects each shape that has an open mechanism task, or may need one.

    Until a session is adopted, a task that is known to have no owner has nothing to wait for. A
    product's shapes take turns, since each is given to its least busy executor.
    """
    query = f"""
        SELECT h.id AS subject, '' AS input, -h.product_id AS lane, NULL::bigint AS session_id
        FROM shapes h LEFT JOIN mechanisms k ON k.shape_id = h.id
        LEFT JOIN tasks t ON t.id = k.task_id
        WHERE (%(product)s::text IS NULL OR product_id = {PRODUCT_ID}) AND CASE
            WHEN t.id IS NULL THEN (SELECT count(DISTINCT session_id) > 1
                                           AND bool_or(state <> 'closed')
                                    FROM instances WHERE shape_id = h.id)
            ELSE k.state = 'ready' AND (
                t.owner IS NOT NULL OR k.pending_cause IS NULL OR k.pending_cause = %(new)s
                OR EXISTS (SELECT FROM roles)) END
        ORDER BY number
    """
    return Wanted(query, scope.values(new=NOT_RECONCILED))
