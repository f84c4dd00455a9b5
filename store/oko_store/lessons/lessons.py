"""Lessons: rules drafted from repeated mistakes. Hold `Lock.DEFECTS` to change them."""

from dataclasses import dataclass, replace
from datetime import datetime

from oko_store.database import Connection, column, rows, value
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.scope import BY_SMALL_LOCAL_JUDGE, PAGE, PRODUCT_ID, Scope

_CURRENT_DEFECTS = """
    ARRAY(SELECT unnest(l.defects) UNION SELECT id FROM defects WHERE shape_id = l.shape_id)
"""


@dataclass(frozen=True)
class StoredLesson:
    id: str
    state: str
    """`proposed`, `applied`, `rejected` or `retired`; or `ignored`, if the file already says it."""
    product: str
    shape: str | None
    shape_id: str | None
    rule: str
    host: str
    path: str
    mark: str
    defects: list[str]
    approval: str | None
    judged_by: str | None
    small_local_judge: bool
    judgment_id: int | None
    drafted_at: datetime
    applied_at: datetime | None
    retired_at: datetime | None
    retired_by: str | None
    retired_because: str | None
    evidence: list[Evidence]


@dataclass(frozen=True)
class Draft:
    shape_id: str
    judgment_id: int
    state: str
    rule: str
    host: str
    path: str
    defects: list[str]


@dataclass(frozen=True)
class Incident:
    """An instance that quotes the operator."""

    defect: str
    title: str
    event: int
    runtime: str


def newest_first(
    connection: Connection, scope: Scope, limit: int | None = None, named: str | None = None
) -> list[StoredLesson]:
    """Lists lessons. `named` is a lesson's id, or a shape's for all of its lessons."""
    query = f"""
        SELECT l.id, l.state, p.name AS product, h.name AS shape, l.shape_id, l.rule, l.host,
               l.path, l.mark, l.defects, j.author AS judged_by, l.judgment_id, l.drafted_at,
               l.applied_at, l.retired_at, l.retired_by, l.retired_because,
               ARRAY[]::text[] AS evidence,
               {BY_SMALL_LOCAL_JUDGE} AS small_local_judge,
               (SELECT id FROM approvals WHERE subject = l.id ORDER BY number DESC LIMIT 1
               ) AS approval
        FROM lessons l JOIN products p ON p.id = l.product_id
        LEFT JOIN shapes h ON h.id = l.shape_id LEFT JOIN judgments j ON j.id = l.judgment_id
        WHERE (%(named)s::text IS NULL OR %(named)s IN (l.id, l.shape_id))
          AND (%(product)s::text IS NULL OR l.product_id = {PRODUCT_ID})
        ORDER BY l.number DESC {PAGE}
    """
    found = rows(connection, StoredLesson, query, scope.values(limit=limit, named=named))
    cited = judgments.evidence(connection, [each.judgment_id for each in found if each.judgment_id])
    return [replace(each, evidence=cited.get(each.judgment_id or 0, [])) for each in found]


def incidents_of(connection: Connection, defect_ids: list[str]) -> list[Incident]:
    """Lists the operator message that first showed each of these defects, newest first."""
    query = """
        SELECT d.id AS defect, d.title, m.event_id AS event, s.runtime
        FROM instances i JOIN defects d USING (id) JOIN messages m ON m.id = i.message_id
        JOIN sessions s ON s.id = m.session_id WHERE i.id = ANY(%s) ORDER BY m.dated DESC, d.number
    """
    return rows(connection, Incident, query, (defect_ids,))


def directories_of(connection: Connection, product: str) -> list[str]:
    """Where the product's checkout may be, the likeliest first."""
    query = f"""
        SELECT directory FROM (
            SELECT folder AS directory, 'infinity' AS at FROM product_map
            WHERE product_id = {PRODUCT_ID}
            UNION ALL SELECT directory, active_at FROM sessions WHERE product_id = {PRODUCT_ID}
        ) known WHERE directory IS NOT NULL GROUP BY 1 ORDER BY max(at) DESC
    """
    return column(connection, query, {"product": product})


def keep(connection: Connection, draft: Draft) -> str:
    """Stores a draft, in place of the shape's undecided lesson if it has one. Returns its id."""
    query = """
        WITH redrafted AS (
            UPDATE lessons SET (judgment_id, state, rule, host, path, defects, drafted_at) =
                (%(judgment_id)s, %(state)s, %(rule)s, %(host)s, %(path)s, %(defects)s, now())
            WHERE number = (SELECT max(number) FROM lessons WHERE shape_id = %(shape_id)s
                            AND state IN ('proposed', 'ignored')) RETURNING id
        ), drafted AS (
            INSERT INTO lessons (product_id, shape_id, judgment_id, state, rule, host, path,
                                 defects)
            SELECT product_id, id, %(judgment_id)s, %(state)s, %(rule)s, %(host)s, %(path)s,
                   %(defects)s
            FROM shapes WHERE id = %(shape_id)s AND NOT EXISTS (SELECT FROM redrafted) RETURNING id)
        SELECT id FROM redrafted UNION ALL SELECT id FROM drafted
    """
    return str(value(connection, query, vars(draft)))


def apply(connection: Connection, lesson_id: str, rule: str) -> None:
    query = "UPDATE lessons SET state = 'applied', rule = %s, applied_at = now() WHERE id = %s"
    connection.execute(query, (rule, lesson_id))


def reject(connection: Connection, lesson_id: str) -> None:
    query = f"UPDATE lessons l SET state = 'rejected', defects = {_CURRENT_DEFECTS} WHERE id = %s"
    connection.execute(query, (lesson_id,))


def retire(connection: Connection, lesson_id: str, by: str, reason: str | None) -> None:
    query = f"""
        UPDATE lessons l SET state = 'retired', defects = {_CURRENT_DEFECTS}, retired_at = now(),
                             retired_by = %s, retired_because = %s WHERE id = %s
    """
    connection.execute(query, (by, reason, lesson_id))
