"""The register of shapes: changing it under `Lock.DEFECTS`, and ranking it."""

import re
from dataclasses import dataclass, replace

from oko.mechanisms import Instance, ShapeProgress
from oko_store.database import Connection, any_word_of, column, rows, value
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.scope import PAGE, Scope, fault_in_scope, quoted_model


def ensure(connection: Connection, product_id: int, name: str) -> str:
    query = """
        INSERT INTO shapes AS h (product_id, name, spelling) VALUES (%s, %s, %s)
        ON CONFLICT (product_id, spelling) DO UPDATE SET name = h.name
        RETURNING coalesce(merged_into, id)
    """
    return str(value(connection, query, (product_id, name, spelling_of(name))))


def spelling_of(name: str) -> str:
    return " ".join(re.findall(r"\w+", name.casefold())) or name


def is_id(name: str) -> bool:
    return bool(re.fullmatch(r"shape-\d+", name))


def named(connection: Connection, name: str, product_id: int | None) -> list[str]:
    """Finds shapes by id or by name. A merged one gives the shape that it joined."""
    query = """
        SELECT DISTINCT coalesce(merged_into, id) FROM shapes
        WHERE (id = %(name)s OR spelling = %(spelling)s)
          AND (%(product)s::bigint IS NULL OR product_id = %(product)s)
    """
    return column(
        connection, query, {"name": name, "spelling": spelling_of(name), "product": product_id}
    )


def name_of(connection: Connection, shape_id: str) -> str:
    return str(value(connection, "SELECT name FROM shapes WHERE id = %s", (shape_id,)))


def product_of(connection: Connection, shape_id: str) -> str:
    query = "SELECT p.name FROM shapes h JOIN products p ON p.id = h.product_id WHERE h.id = %s"
    return str(value(connection, query, (shape_id,)))


def of_product(connection: Connection, product_id: int) -> list[str]:
    query = "SELECT id FROM shapes WHERE product_id = %s ORDER BY merged_into NULLS FIRST, number"
    return column(connection, query, (product_id,))


def likeliest(connection: Connection, defect_id: str, words: str, limit: int) -> dict[str, str]:
    """Picks candidate shapes for a defect: the commonest, and those that share its words."""
    query = f"""
        WITH own AS (
            SELECT h.id, h.name, h.number,
                   ts_rank(h.words, (SELECT {any_word_of("%(words)s")})) AS likeness,
                   (SELECT count(*) FROM defects WHERE shape_id = h.id) AS uses
            FROM shapes h JOIN defects d ON d.id = %(defect)s AND d.product_id = h.product_id
            WHERE h.merged_into IS NULL
        ), common AS (SELECT id FROM own ORDER BY uses DESC, number DESC LIMIT %(limit)s / 3)
        SELECT id, name FROM (
            SELECT * FROM own
            ORDER BY id IN (SELECT id FROM common) DESC, likeness DESC, uses DESC, number DESC
            LIMIT %(limit)s) chosen
        ORDER BY number
    """
    values = {"defect": defect_id, "words": words, "limit": limit}
    return dict(connection.execute(query, values).fetchall())


def progress(connection: Connection, shape_id: str) -> ShapeProgress:
    query = """
        SELECT i.id AS defect, i.state, s.key AS session_key
        FROM instances i JOIN sessions s ON s.id = i.session_id WHERE shape_id = %s ORDER BY number
    """
    instances = rows(connection, Instance, query, (shape_id,))
    query = """
        SELECT repository, paths_found, paths_remaining
        FROM reviews r JOIN instances i ON i.id = r.defect_id WHERE shape_id = %s
    """
    reviews = connection.execute(query, (shape_id,)).fetchall()
    return ShapeProgress(
        instances,
        sorted({f"{repository}:{path}" for repository, found, _ in reviews for path in found}),
        sorted({f"{repository}:{path}" for repository, _, left in reviews for path in left}),
        max((len(found) for _, found, _ in reviews), default=0),
    )


def merge(connection: Connection, shape_id: str, into: str) -> None:
    """Merges a shape into another. Its mechanism task moves too, unless the other has one."""
    for statement in (
        "UPDATE shapes SET merged_into = %(into)s WHERE %(id)s IN (id, merged_into)",
        "UPDATE defects SET shape_id = %(into)s WHERE shape_id = %(id)s",
        "UPDATE lessons SET shape_id = %(into)s WHERE shape_id = %(id)s",
        "UPDATE signals SET shape_id = %(into)s WHERE shape_id = %(id)s",
        """UPDATE mechanisms SET shape_id = %(into)s WHERE shape_id = %(id)s
           AND NOT EXISTS (SELECT FROM mechanisms WHERE shape_id = %(into)s)""",
    ):
        connection.execute(statement, {"id": shape_id, "into": into})


def move(connection: Connection, shape_id: str, product_id: int) -> str:
    """Moves a shape to a product, merging it with any of the same name. Returns its id there."""
    query = """
        SELECT coalesce(own.merged_into, own.id) FROM shapes h JOIN shapes own USING (spelling)
        WHERE h.id = %s AND own.product_id = %s
    """
    if (same := value(connection, query, (shape_id, product_id))) is None:
        connection.execute(
            "UPDATE shapes SET product_id = %s WHERE id = %s", (product_id, shape_id)
        )
        return shape_id
    if same != shape_id:
        merge(connection, shape_id, same)
    return str(same)


def drop_unused(connection: Connection) -> list[str]:
    """Deletes the shapes that nothing uses, and returns all remaining ones that have a task.

    A shape's name can repeat a forgotten session's words.
    """
    unused = """
        SELECT id FROM shapes h WHERE NOT EXISTS (
            SELECT FROM defects WHERE shape_id = coalesce(h.merged_into, h.id)
            UNION ALL SELECT FROM signals WHERE shape_id = coalesce(h.merged_into, h.id))
    """
    connection.execute(
        f"DELETE FROM tasks USING mechanisms WHERE id = task_id AND shape_id IN ({unused})"
    )
    connection.execute(f"DELETE FROM shapes WHERE id IN ({unused})")
    return column(connection, "SELECT shape_id FROM mechanisms")


_QUOTED_INSTANCES = 3


@dataclass(frozen=True)
class ShapeEntry:
    id: str
    name: str
    product: str
    open_instances: int
    instances: int
    repeated: bool
    defects: list[str]
    sessions: list[str]
    models: list[str]
    task: str | None
    task_state: str | None
    owner: str | None
    pending_cause: str | None
    judgment_ids: list[int]
    evidence: list[Evidence]
    """Of its newest few instances."""


def ranked(
    connection: Connection,
    scope: Scope,
    shape_id: str | None = None,
    limit: int | None = None,
    *,
    only_repeated: bool = False,
) -> list[ShapeEntry]:
    """Ranks the shapes with any instance in scope. Each counts all its judged instances."""
    query = f"""
        WITH instance AS (
            SELECT i.*, ({fault_in_scope("i.judgment_id")}) AS in_scope FROM instances i
            LEFT JOIN sessions s ON s.id = i.session_id LEFT JOIN messages m ON m.id = i.message_id
            WHERE (%(shape)s::text IS NULL OR i.shape_id = %(shape)s) AND (i.is_judged OR EXISTS (
                SELECT FROM defect_evidence v JOIN subjects own ON own.id = v.subject_id
                WHERE v.defect_id = i.id AND own.judgment_id IS NOT NULL OFFSET 0))
        ), page AS (
            SELECT h.id, h.name, h.product_id, h.number,
                   count(i.id) FILTER (WHERE i.state <> 'closed') AS open_instances,
                   count(i.id) AS instances, count(DISTINCT i.session_id) > 1 AS repeated,
                   array_remove(array_agg(i.id ORDER BY i.number DESC), NULL) AS defects,
                   array_agg(i.session_id) AS session_ids, array_remove(
                       array_agg(i.judgment_id ORDER BY i.number DESC), NULL) AS judgment_ids
            FROM shapes h LEFT JOIN instance i ON i.shape_id = h.id
            WHERE %(shape)s::text IS NULL OR h.id = %(shape)s GROUP BY h.id
            HAVING (bool_or(i.in_scope) OR h.id = %(shape)s) AND (NOT %(only_repeated)s
                   OR count(DISTINCT i.session_id) > 1 AND bool_or(i.state <> 'closed'))
            ORDER BY open_instances DESC, instances DESC, h.number {PAGE})
        SELECT h.id, h.name, p.name AS product, open_instances, instances, repeated, defects,
               ARRAY(SELECT key FROM sessions WHERE id = ANY(session_ids) ORDER BY 1) AS sessions,
               array_remove(ARRAY(SELECT DISTINCT {quoted_model("own")}
                                  FROM unnest(judgment_ids) own ORDER BY 1), NULL) AS models,
               t.id AS task, k.state AS task_state, t.owner, k.pending_cause, judgment_ids,
               ARRAY[]::text[] AS evidence
        FROM page h JOIN products p ON p.id = h.product_id
        LEFT JOIN mechanisms k ON k.shape_id = h.id LEFT JOIN tasks t ON t.id = k.task_id
        ORDER BY open_instances DESC, instances DESC, h.number
    """
    values = scope.values(shape=shape_id, limit=limit, only_repeated=only_repeated)
    found = rows(connection, ShapeEntry, query, values)
    quoted = {shape.id: shape.judgment_ids[:_QUOTED_INSTANCES] for shape in found}
    cited = judgments.evidence(connection, [j for own in quoted.values() for j in own])
    return [replace(s, evidence=[quote for j in quoted[s.id] for quote in cited[j]]) for s in found]
