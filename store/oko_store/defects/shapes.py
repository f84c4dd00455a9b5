"""The register of shapes: changing it under `Lock.DEFECTS`, and ranking it.

A habit has one name everywhere, and one shape in each product that shows it.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, cast

from oko.mechanisms import Instance, ShapeProgress
from oko_store.database import Connection, any_word_of, column, rows, value
from oko_store.defects.defects import MAY_BE_SENT
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.scope import PAGE, Scope, fault_in_scope, quoted_model


def ensure(connection: Connection, product_id: int, name: str) -> str:
    """Returns the product's shape of this name, which is worded as other products have it."""
    # A name that was merged away everywhere leads to the one that it joined.
    query = """
        SELECT coalesce(joined.name, h.name) FROM shapes h
        LEFT JOIN shapes joined ON joined.id = h.merged_into WHERE h.spelling = %s
        ORDER BY h.product_id = %s DESC, h.merged_into IS NOT NULL, h.number LIMIT 1
    """
    name = value(connection, query, (spelling_of(name), product_id)) or name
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
        SELECT coalesce(merged_into, id) FROM shapes
        WHERE (id = %(name)s OR spelling = %(spelling)s)
          AND (%(product)s::bigint IS NULL OR product_id = %(product)s)
        GROUP BY 1 ORDER BY min(number)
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


def of_habit(connection: Connection, shape_id: str) -> dict[str, int]:
    """Returns the unmerged shapes that have this one's name, each with its product."""
    query = """
        SELECT same.id, same.product_id FROM shapes h JOIN shapes same USING (spelling)
        WHERE h.id = %s AND same.merged_into IS NULL ORDER BY same.number
    """
    return dict(connection.execute(query, (shape_id,)).fetchall())


def likeliest(connection: Connection, defect_id: str, words: str, limit: int) -> list[str]:
    """Picks names for a defect from every product: the commonest, and those that share its words.

    A defect that is rejudged is not offered a name that only it has, which it would always keep.
    """
    query = f"""
        WITH habit AS (
            SELECT (array_agg(h.name ORDER BY h.number))[1] AS name, min(h.number) AS number,
                   max(ts_rank(h.words, (SELECT {any_word_of("%(words)s")}))) AS likeness,
                   count(d.id) AS uses
            FROM shapes h LEFT JOIN defects d ON d.shape_id = h.id
            WHERE h.merged_into IS NULL AND (d.id IS NULL OR {MAY_BE_SENT}) GROUP BY h.spelling
            HAVING bool_or(d.id IS DISTINCT FROM %(defect)s) OR NOT EXISTS (
                SELECT FROM subjects
                WHERE question = 'shape' AND key = %(defect)s AND judgment_id IS NOT NULL)
        ), common AS (SELECT number FROM habit ORDER BY uses DESC, number DESC LIMIT %(limit)s / 2)
        SELECT name FROM (
            SELECT * FROM habit ORDER BY number IN (SELECT number FROM common) DESC,
                                         likeness DESC, uses DESC, number DESC
            LIMIT %(limit)s) chosen
        ORDER BY number
    """
    return column(connection, query, {"defect": defect_id, "words": words, "limit": limit})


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
_WITH_PRODUCT_AND_TASK = """
    JOIN products p ON p.id = h.product_id
    LEFT JOIN mechanisms k ON k.shape_id = h.id LEFT JOIN tasks t ON t.id = k.task_id
"""


@dataclass(frozen=True)
class ProductShape:
    product: str
    id: str
    instances: int
    open_instances: int
    task: str | None
    task_state: str | None
    owner: str | None
    pending_cause: str | None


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
    total_instances: int
    """Of the habit in every product, as are the next two."""
    total_open_instances: int
    products: list[ProductShape]
    """Those with the most instances first."""

    @property
    def spans_products(self) -> bool:
        """Whether `instances` and the like count more than one product."""
        return len(self.products) > 1 and self.instances == self.total_instances


def ranked(
    connection: Connection,
    scope: Scope,
    shape_id: str | None = None,
    limit: int | None = None,
    *,
    only_repeated: bool = False,
) -> list[ShapeEntry]:
    """Ranks the habits with any instance in scope, each counted across products.

    A habit's id, product and task are those of the product with the most instances. Given a
    product or a shape, it counts only that one's own.
    """
    across = scope.product is None and shape_id is None
    return _entries(connection, scope, shape_id, limit, only_repeated, across=across)


def ranked_by_product(
    connection: Connection,
    scope: Scope,
    shape_id: str | None = None,
    limit: int | None = None,
    *,
    only_repeated: bool = False,
) -> list[ShapeEntry]:
    """Ranks each product's shapes apart, so that a habit can come more than once."""
    return _entries(connection, scope, shape_id, limit, only_repeated, across=False)


def whole_habit(connection: Connection, shape_id: str) -> ShapeEntry:
    """Returns the shape's habit, counted across products."""
    return _entries(connection, Scope(), shape_id, None, False, across=True)[0]


def _entries(
    connection: Connection,
    scope: Scope,
    shape_id: str | None,
    limit: int | None,
    only_repeated: bool,
    *,
    across: bool,
) -> list[ShapeEntry]:
    """Scope only chooses the entries. Each counts all its judged instances."""
    same_name = "SELECT o.id FROM shapes JOIN shapes o USING (spelling) WHERE shapes.id = %(shape)s"
    query = f"""
        WITH instance AS (
            SELECT i.*, ({fault_in_scope("i.judgment_id")}) AS in_scope,
                   count(*) OVER (PARTITION BY i.shape_id) AS of_shape
            FROM instances i
            LEFT JOIN sessions s ON s.id = i.session_id LEFT JOIN messages m ON m.id = i.message_id
            WHERE {"i.shape_id IS NOT NULL" if shape_id is None else f"i.shape_id IN ({same_name})"}
              AND (i.is_judged OR EXISTS (
                SELECT FROM defect_evidence v JOIN subjects own ON own.id = v.subject_id
                WHERE v.defect_id = i.id AND own.judgment_id IS NOT NULL OFFSET 0))
        ), page AS (
            SELECT (array_agg(h.id ORDER BY of_shape DESC NULLS LAST, h.number))[1] AS id,
                   min(h.number) AS number,
                   count(i.id) FILTER (WHERE i.state <> 'closed') AS open_instances,
                   count(i.id) AS instances, count(DISTINCT i.session_id) > 1 AS repeated,
                   array_remove(array_agg(i.id ORDER BY i.number DESC), NULL) AS defects,
                   array_agg(i.session_id) AS session_ids, array_remove(
                       array_agg(i.judgment_id ORDER BY i.number DESC), NULL) AS judgment_ids
            FROM shapes h LEFT JOIN instance i ON i.shape_id = h.id
            WHERE i.id IS NOT NULL OR h.id = %(shape)s GROUP BY {"h.spelling" if across else "h.id"}
            HAVING bool_or(coalesce(h.id = %(shape)s, i.in_scope)) AND (NOT %(only_repeated)s
                   OR count(DISTINCT i.session_id) > 1 AND bool_or(i.state <> 'closed'))
            ORDER BY open_instances DESC, instances DESC, number {PAGE}
        ), own AS (
            SELECT shape_id, count(*) AS instances,
                   count(*) FILTER (WHERE state <> 'closed') AS open_instances
            FROM instance GROUP BY 1
        ), habit AS (
            SELECT h.spelling, sum(instances)::int AS instances,
                   sum(open_instances)::int AS open_instances,
                   json_agg(json_build_array(p.name, h.id, instances, open_instances, t.id, k.state,
                                             t.owner, k.pending_cause)
                            ORDER BY instances DESC, h.number) AS products
            FROM own JOIN shapes h ON h.id = own.shape_id {_WITH_PRODUCT_AND_TASK} GROUP BY 1)
        SELECT h.id, h.name, p.name AS product, page.open_instances, page.instances, repeated,
               defects,
               ARRAY(SELECT key FROM sessions WHERE id = ANY(session_ids) ORDER BY 1) AS sessions,
               array_remove(ARRAY(SELECT DISTINCT {quoted_model("cited")}
                                  FROM unnest(judgment_ids) cited ORDER BY 1), NULL) AS models,
               t.id AS task, k.state AS task_state, t.owner, k.pending_cause, judgment_ids,
               ARRAY[]::text[] AS evidence, coalesce(habit.instances, 0) AS total_instances,
               coalesce(habit.open_instances, 0) AS total_open_instances,
               coalesce(habit.products, '[]') AS products
        FROM page JOIN shapes h ON h.id = page.id {_WITH_PRODUCT_AND_TASK}
        LEFT JOIN habit ON habit.spelling = h.spelling
        ORDER BY page.open_instances DESC, page.instances DESC, page.number
    """
    values = scope.values(shape=shape_id, limit=limit, only_repeated=only_repeated)
    found = rows(connection, ShapeEntry, query, values)
    quoted = {shape.id: shape.judgment_ids[:_QUOTED_INSTANCES] for shape in found}
    cited = judgments.evidence(connection, [j for own in quoted.values() for j in own])
    return [
        replace(
            shape,
            evidence=[quote for j in quoted[shape.id] for quote in cited[j]],
            products=[ProductShape(*row) for row in cast("list[Any]", shape.products)],
        )
        for shape in found
    ]
