"""Mechanism tasks: one for each shape that needs one. Hold `Lock.DEFECTS` to change them."""

from dataclasses import dataclass

from oko_store.database import Connection, rows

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
    return next(iter(rows(connection, Mechanism, query, (name,))), None)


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
