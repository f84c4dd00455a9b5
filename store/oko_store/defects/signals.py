"""Declared signals: a measure, the level past which it is a finding, and the defect to record."""

from dataclasses import dataclass

from oko_store.database import Connection, rows


@dataclass(frozen=True)
class Declaration:
    name: str
    measure: str
    window_hours: float | None
    level: float
    product: str
    shape: str
    title: str
    impact: str
    mechanism: str
    priority: str
    declared_by: str


@dataclass(frozen=True)
class Signal(Declaration):
    product_id: int
    shape_id: str


def declare(connection: Connection, new: Declaration, shape_id: str) -> None:
    remove(connection, new.name)
    connection.execute(
        """
        INSERT INTO signals (name, measure, window_hours, level, shape_id, title, impact, mechanism,
                             priority, declared_by)
        VALUES (%(name)s, %(measure)s, %(window_hours)s, %(level)s, %(shape_id)s, %(title)s,
                %(impact)s, %(mechanism)s, %(priority)s, %(declared_by)s)
        """,
        vars(new) | {"shape_id": shape_id},
    )


def remove(connection: Connection, name: str) -> None:
    connection.execute("DELETE FROM signals WHERE name = %s", (name,))


def declared(connection: Connection) -> list[Signal]:
    query = """
        SELECT g.name, measure, window_hours, level, p.name AS product, h.name AS shape, title,
               impact, mechanism, priority, declared_by, h.product_id, g.shape_id
        FROM signals g JOIN shapes h ON h.id = g.shape_id JOIN products p ON p.id = h.product_id
        ORDER BY g.name
    """
    return rows(connection, Signal, query)
