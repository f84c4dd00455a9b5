"""What was done about a shape, and its instances on each side of that moment."""

from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows, value
from oko_store.reports.rates import JUDGED_MESSAGES
from oko_store.scope import PRODUCT_ID, Scope


@dataclass(frozen=True)
class Remedy:
    id: str
    """The lesson, the mechanism task or the class defect."""
    kind: str
    """`lesson` or `class`."""
    product: str | None
    """None for a lesson that holds everywhere."""
    shape: str | None
    """None for a lesson that is against no shape, and so has no rate."""
    shape_id: str | None
    since: datetime
    until: datetime | None
    """When a lesson was retired."""


@dataclass(frozen=True)
class Occurrence:
    defect: str
    at: datetime
    is_counted: bool
    """A judged message showed it. One recorded by hand is in no rate."""


def newest_first(
    connection: Connection, scope: Scope, limit: int | None = None, named: str | None = None
) -> list[Remedy]:
    """Lists applied lessons and closed classes. A reopened class counts from its last closing."""
    query = f"""
        SELECT r.id, kind, p.name AS product, h.name AS shape, r.shape_id, since, until FROM (
            SELECT l.id, 'lesson' AS kind, l.product_id, coalesce(l.shape_id, d.shape_id) shape_id,
                   applied_at AS since, retired_at AS until
            FROM lessons l LEFT JOIN defects d ON d.id = l.source_id WHERE applied_at IS NOT NULL
            UNION ALL (SELECT DISTINCT ON (shape_id) id, 'class',
                (SELECT product_id FROM shapes WHERE id = shape_id), shape_id, at, NULL::timestamptz
              FROM (
                SELECT task_id AS id, shape_id, at FROM task_history JOIN mechanisms USING (task_id)
                WHERE change = 'done'
                UNION ALL SELECT d.id, shape_id, at FROM defects d
                JOIN defect_history ON defect_id = d.id AND change = 'closed'
                WHERE signal IS NOT NULL) closed ORDER BY shape_id, at DESC)
        ) r LEFT JOIN shapes h ON h.id = r.shape_id LEFT JOIN products p ON p.id = r.product_id
        WHERE r.id = coalesce(%(named)s, r.id)
          AND (%(product)s::text IS NULL OR r.product_id IS NULL OR r.product_id = {PRODUCT_ID})
        ORDER BY since DESC LIMIT %(limit)s
    """
    return rows(connection, Remedy, query, scope.values(limit=limit, named=named))


def occurrences(connection: Connection, remedy: Remedy) -> list[Occurrence]:
    """Lists each time that an instance showed, counting later complaints about one defect."""
    query = """
        SELECT i.id AS defect, coalesce(m.dated, s.first_at) AS at,
               m.id IS NOT NULL AND q.judgment_id IS NOT NULL AS is_counted
        FROM instances i
        JOIN defect_evidence v ON v.defect_id = i.id AND (v.stands OR v.judgment_id = i.judgment_id)
        JOIN subjects q ON q.id = v.subject_id JOIN sessions s ON s.id = q.session_id
        LEFT JOIN messages m ON m.id = q.message_id
        WHERE i.shape_id IN (SELECT shape_id FROM lesson_shapes WHERE lesson_id = %(id)s
                             UNION SELECT %(shape_id)s) ORDER BY 2, i.number
    """
    return rows(connection, Occurrence, query, vars(remedy))


def judged_messages(connection: Connection, remedy: Remedy) -> tuple[int, int]:
    """Counts the product's judged messages before the remedy, and while it was in force."""
    query = f"""
        SELECT count(*) FILTER (WHERE m.dated < %(moment)s),
               count(*) FILTER (WHERE m.dated >= %(moment)s) FROM {JUDGED_MESSAGES}
    """
    values = Scope(product=remedy.product, until=remedy.until).values(moment=remedy.since)
    [(before, after)] = connection.execute(query, values, prepare=False)
    return before, after


def unshaped_since(connection: Connection, remedy: Remedy) -> int:
    """Counts the defects since the remedy that have no shape yet, and may be recurrences."""
    query = f"""
        SELECT count(*) FROM instances i JOIN messages m ON m.id = i.message_id
        WHERE i.shape_id IS NULL AND m.dated >= %(since)s
          AND (%(product)s::text IS NULL OR i.product_id = {PRODUCT_ID})
          AND m.dated < coalesce(%(until)s::timestamptz, 'infinity')
    """
    return int(value(connection, query, vars(remedy)))
