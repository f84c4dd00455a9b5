"""Declared signals, and the measures of a product's registers that they can name."""

from dataclasses import dataclass
from datetime import datetime

from oko.refusals import Refusal
from oko.text import counted
from oko_store.database import Connection, insert_into, rows, value
from oko_store.scope import in_period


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
    values = vars(new) | {"shape_id": shape_id}
    del values["product"], values["shape"]  # both follow from the shape's id
    connection.execute(insert_into("signals", values), values)


def remove(connection: Connection, name: str) -> None:
    connection.execute("DELETE FROM signals WHERE name = %s", (name,))


def declared(
    connection: Connection, since: datetime | None = None, until: datetime | None = None
) -> list[Signal]:
    query = f"""
        SELECT g.name, measure, window_hours, level, p.name AS product, h.name AS shape, title,
               impact, mechanism, priority, declared_by, h.product_id, g.shape_id
        FROM signals g JOIN shapes h ON h.id = g.shape_id JOIN products p ON p.id = h.product_id
        WHERE {in_period("declared_at")} ORDER BY g.name
    """
    return rows(connection, Signal, query, {"since": since, "until": until})


@dataclass(frozen=True)
class Measured:
    subject: str
    value: int
    members: list[str]


@dataclass(frozen=True)
class Measure:
    members: str
    """A query for each `subject` and `member`. A subject's value is its number of members."""
    is_of_shape: bool = False
    """It measures the declared shape, and takes no window."""


_WINDOW_START = "now() - %(window_hours)s * interval '1 hour'"
_OWN_DEFECT = "d.product_id = %(product_id)s AND d.signal IS NULL"

MEASURES = {
    "undelivered_repairs": Measure(
        f"""
        SELECT %(product)s AS subject, d.id AS member
        FROM repairs r JOIN defects d ON d.id = r.defect_id
        WHERE {_OWN_DEFECT} AND d.state = 'repaired' AND r.reopened_at IS NULL
          AND r.at <= {_WINDOW_START}
        """
    ),
    "withdrawn_repairs": Measure(
        f"""
        SELECT d.id AS subject, r.repository || '@' || r.commit AS member
        FROM repairs r JOIN defects d ON d.id = r.defect_id
        WHERE {_OWN_DEFECT} AND r.reopened_at > {_WINDOW_START}
        """
    ),
    "class_instances": Measure(
        """
        SELECT %(shape_id)s AS subject, id AS member FROM instances
        WHERE shape_id = %(shape_id)s AND state <> 'closed'
        """,
        is_of_shape=True,
    ),
    "shape_source_paths": Measure(
        """
        SELECT DISTINCT %(shape_id)s AS subject, repository || ':' || path AS member
        FROM reviews r JOIN instances i ON i.id = r.defect_id, unnest(paths_found) path
        WHERE i.shape_id = %(shape_id)s
        """,
        is_of_shape=True,
    ),
    "supervisor_interventions": Measure(
        f"""
        SELECT coalesce(d.shape_id, d.id) AS subject, n.id AS member
        FROM sends n JOIN defects d ON d.id = n.defect_id
        WHERE {_OWN_DEFECT} AND n.sent_at > {_WINDOW_START}
        """
    ),
    "rediscovered_causes": Measure(
        f"""
        SELECT d.id AS subject, met.member FROM defects d JOIN (
            SELECT defect_id, 'note ' || id AS member, at FROM defect_history
            WHERE change = 'noted' AND changed_by IS NOT NULL
            UNION ALL SELECT v.defect_id, q.key, j.judged_at
            FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
            JOIN judgments j ON j.id = v.judgment_id
            WHERE q.question = 'observation' AND v.stands AND EXISTS (
                SELECT FROM defect_evidence WHERE defect_id = v.defect_id AND judgment_id < j.id)
            UNION ALL SELECT cause, id, added_at FROM blockers WHERE resolved_at IS NULL
        ) met ON met.defect_id = d.id
        WHERE {_OWN_DEFECT} AND d.state = 'open' AND d.owner IS NULL AND met.at > {_WINDOW_START}
        """
    ),
}


def read(connection: Connection, signal: Signal) -> list[Measured]:
    """Reads the signal's measure for each subject. Refuses where a count could be too low."""
    if signal.measure not in MEASURES:
        raise Refusal(f"this Oko has no measure {signal.measure}; upgrade it")
    query = f"""
        SELECT subject, count(*) AS value, array_agg(member ORDER BY member) AS members
        FROM ({MEASURES[signal.measure].members}) measured GROUP BY 1 ORDER BY 2 DESC, 1
    """
    found = rows(connection, Measured, query, vars(signal))
    if signal.measure == "class_instances":
        _check_shapes_known(connection, signal, found[0].value if found else 0)
    return found


def paths_outstanding(connection: Connection, signal: Signal) -> int:
    """Counts the shape's found paths, less those that a released repair has cleared."""
    query = """
        SELECT count(DISTINCT (repository, path))
        FROM reviews r JOIN instances i ON i.id = r.defect_id,
             unnest(CASE i.state WHEN 'closed' THEN paths_remaining ELSE paths_found END) path
        WHERE i.shape_id = %s
    """
    return int(value(connection, query, (signal.shape_id,)))


def _check_shapes_known(connection: Connection, signal: Signal, known: int) -> None:
    query = """
        SELECT count(*) FROM instances
        WHERE product_id = %s AND shape_id IS NULL AND state <> 'closed'
    """
    unshaped = value(connection, query, (signal.product_id,))
    if known <= signal.level < known + unshaped:
        raise Refusal(
            f"{signal.product} has {counted(unshaped, 'open defect')} with no shape yet, enough to "
            "pass the level; `oko shapes reconcile` asks for them"
        )


def why_nothing_to_watch(connection: Connection, signal: Signal) -> str | None:
    """Says if only the declaration names its product or its shape, as a mistyped name would."""
    query = """
        SELECT EXISTS (SELECT FROM sessions WHERE product_id = %(product_id)s)
               OR EXISTS (SELECT FROM defects WHERE product_id = %(product_id)s)
    """
    if not value(connection, query, vars(signal)):
        return f"{signal.product} has no session and no defect; check how --product is spelt"
    query = "SELECT EXISTS (SELECT FROM defects WHERE shape_id = %(shape_id)s)"
    measure = MEASURES.get(signal.measure)
    if measure and measure.is_of_shape and not value(connection, query, vars(signal)):
        return f'{signal.product} has no defect under "{signal.shape}"; check how --shape is spelt'
    return None
