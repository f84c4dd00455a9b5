"""Lessons: rules for agents, each with an optional guard. Hold `Lock.DEFECTS` to change them."""

from dataclasses import dataclass
from datetime import datetime

from oko.guards.guard import Guard
from oko_store.database import Connection, column, rows, value
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.lessons import approvals
from oko_store.lessons.approvals import LESSON, Proposal
from oko_store.scope import (
    BY_SMALL_LOCAL_JUDGE,
    IS_TRANSCRIPT,
    PAGE,
    PRODUCT_ID,
    Scope,
    may_be_sent,
)

SHAPE, DEFECT, PREFERENCE, USER = "shape", "defect", "preference", "user"
NO_FILE = ""
"""The path of a draft for which no instruction file was found."""

_CURRENT_DEFECTS = """
    ARRAY(SELECT unnest(l.defects) UNION
          SELECT id FROM defects JOIN lesson_shapes USING (shape_id) WHERE lesson_id = l.id)
"""


@dataclass(frozen=True)
class StoredLesson:
    id: str
    state: str
    """`proposed`, `applied`, `rejected` or `retired`; or `ignored`, if the file already says it."""
    product: str | None
    """None if it holds everywhere."""
    source: str
    """`shape`, `defect`, `preference` or `user`."""
    source_id: str | None
    shape: str | None
    shape_id: str | None
    rule: str
    host: str
    path: str
    paths: list[str]
    """Every file that it goes into, `path` first."""
    is_stated: bool
    """The file says it in its own words, so Oko adds no line."""
    guard: Guard | None
    paused_until: datetime | None
    """When its guard's pause ends, while it is paused."""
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


@dataclass(frozen=True, kw_only=True)
class Draft:
    source: str
    source_id: str | None = None
    """The shape, defect or preference. For a shape across products, any one of them."""
    product: str | None
    """None if it is to hold everywhere."""
    rule: str
    is_stated: bool = False
    guard: Guard | None = None
    host: str
    paths: list[str]
    defects: list[str]
    judgment_id: int | None = None

    @property
    def state(self) -> str:
        return "ignored" if self.is_stated and not self.guard else "proposed"


def newest_first(
    connection: Connection,
    scope: Scope,
    limit: int | None = None,
    named: str | None = None,
    before: datetime | None = None,
) -> list[StoredLesson]:
    """Lists lessons. A product's include those that hold everywhere.

    `named` is a lesson's id; or a shape's, defect's or preference's, for all of its lessons.
    """
    query = f"""
        SELECT l.id, l.state, p.name AS product, h.name AS shape, h.id AS shape_id, l.rule, l.host,
               l.source, coalesce(l.source_id, l.shape_id) AS source_id, l.is_stated,
               l.path, l.path || l.other_paths AS paths, l.mark, l.defects, j.author AS judged_by,
               l.judgment_id, l.drafted_at, l.applied_at, l.retired_at, l.retired_by,
               l.retired_because, ARRAY[]::text[] AS evidence,
               array_remove(ARRAY[l.guard_kind, l.guard_pattern], NULL) AS guard,
               CASE WHEN l.paused_until > now() THEN l.paused_until END AS paused_until,
               {BY_SMALL_LOCAL_JUDGE} AS small_local_judge,
               (SELECT id FROM approvals WHERE subject = l.id ORDER BY number DESC LIMIT 1
               ) AS approval
        FROM lessons l LEFT JOIN products p ON p.id = l.product_id
        LEFT JOIN defects d ON d.id = l.source_id
        LEFT JOIN shapes h ON h.id = coalesce(l.shape_id, d.shape_id)
        LEFT JOIN judgments j ON j.id = l.judgment_id
        WHERE (%(named)s::text IS NULL OR %(named)s IN (l.id, l.source_id)
               OR l.id IN (SELECT lesson_id FROM lesson_shapes WHERE shape_id = %(named)s))
          AND (%(product)s::text IS NULL OR l.product_id IS NULL OR l.product_id = {PRODUCT_ID})
          AND l.drafted_at < coalesce(%(before)s::timestamptz, 'infinity')
        ORDER BY l.number DESC {PAGE}
    """
    found = rows(connection, dict, query, scope.values(limit=limit, named=named, before=before))
    cited = judgments.evidence(connection, [*filter(None, (row["judgment_id"] for row in found))])
    for row in found:
        row["guard"] = Guard(*row["guard"]) if row["guard"] else None
        row["evidence"] = cited.get(row["judgment_id"], [])
    return [StoredLesson(**row) for row in found]


def shapes_with_any(connection: Connection, shape_ids: list[str]) -> list[str]:
    query = """
        SELECT shape FROM unnest(%s::text[]) shape
        WHERE shape IN (SELECT shape_id FROM lesson_shapes UNION SELECT source_id FROM lessons)
    """
    return column(connection, query, (shape_ids,))


def standing(connection: Connection, defect_ids: list[str]) -> list[str]:
    return column(connection, "SELECT id FROM instances WHERE id = ANY(%s::text[])", (defect_ids,))


def marked_in(connection: Connection, text: str) -> list[tuple[str, str]]:
    """The mark and the rule of each applied lesson that has a line in this text."""
    query = "SELECT mark, rule FROM lessons WHERE state = 'applied'"
    return [(mark, rule) for mark, rule in connection.execute(query) if mark in text]


def how_to_place(lesson: StoredLesson) -> str:
    """Says what a draft with `NO_FILE` needs."""
    again = f"`oko lessons propose {lesson.source_id}`"
    if lesson.product is None:
        return f"no agent has a folder in your home; run {again} with --everywhere and --file PATH"
    return (
        f"no git checkout of {lesson.product} is known on this machine; "
        f"run {again} inside it, or with --file PATH or --everywhere"
    )


def source_stands(connection: Connection, lesson: StoredLesson) -> bool:
    """Whether its defect or preference has not been dismissed, replaced or forgotten."""
    query = """
        SELECT true FROM instances WHERE id = %(id)s UNION ALL
        SELECT true FROM stated_preferences
        WHERE id = %(id)s AND dismissed_by IS NULL AND replaced_by IS NULL
    """
    return bool(value(connection, query, {"id": lesson.source_id}))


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


def runtimes_of(connection: Connection, product: str) -> set[str]:
    query = f"SELECT DISTINCT runtime FROM sessions s WHERE product_id = {PRODUCT_ID}"
    return {*column(connection, f"{query} AND {IS_TRANSCRIPT}", {"product": product})}


def words_behind(connection: Connection, lesson: StoredLesson) -> list[str]:
    """Returns the operator's words that a lesson quotes and an agent may be told, newest first."""
    query = f"""
        SELECT c.quote FROM citations c JOIN events e ON e.id = c.event_id
        WHERE c.judgment_id = %s AND e.sender = 'operator' AND {may_be_sent("e.session_id")}
        ORDER BY e.at DESC NULLS LAST, e.id DESC
    """
    return column(connection, query, (lesson.judgment_id,))


def keep(connection: Connection, draft: Draft) -> str:
    """Stores a draft, in place of its source's undecided lesson if it has one. Returns its id.

    The user's own takes the place of one in the same words.
    """
    columns = """product_id, source, shape_id, source_id, judgment_id, state, rule, is_stated,
                 guard_kind, guard_pattern, host, path, other_paths, defects, drafted_at"""
    given = f"""{PRODUCT_ID}, %(source)s, %(shape_id)s, %(other_id)s, %(judgment_id)s, %(state)s,
                %(rule)s, %(is_stated)s, %(kind)s, %(pattern)s, %(host)s, %(path)s,
                %(other_paths)s, %(defects)s, now()"""
    query = f"""
        WITH redrafted AS (
            UPDATE lessons SET ({columns}) = ({given})
            WHERE number = (SELECT max(number) FROM lessons WHERE state IN ('proposed', 'ignored')
                            AND (coalesce(source_id, shape_id) = %(source_id)s
                                 OR (source, %(source)s, rule) = ('user', 'user', %(rule)s)
                                 AND product_id IS NOT DISTINCT FROM {PRODUCT_ID})) RETURNING id
        ), drafted AS (
            INSERT INTO lessons ({columns})
            SELECT {given} WHERE NOT EXISTS (SELECT FROM redrafted) RETURNING id)
        SELECT id FROM redrafted UNION ALL SELECT id FROM drafted
    """
    derived = {
        "state": draft.state,
        "shape_id": draft.source_id if draft.source == SHAPE else None,
        "other_id": None if draft.source == SHAPE else draft.source_id,
        "path": draft.paths[0],
        "other_paths": draft.paths[1:],
    }
    return str(value(connection, query, vars(draft) | derived | _guard_values(draft.guard)))


def propose(connection: Connection, draft: Draft, digests: list[str], by: str) -> str:
    """Keeps a draft, and leaves its proposal unless it would add nothing. Returns the lesson's id.

    `digests` are those of the draft's files, in their order, as they were read for it.
    """
    lesson_id = keep(connection, draft)
    if draft.state == "ignored":
        approvals.supersede(connection, lesson_id, "the file now says it")
    else:
        state = " ".join(digests)
        new = Proposal(LESSON, draft.product, lesson_id, draft.paths[0], state, draft.rule, by)
        approvals.propose(connection, new)
    return lesson_id


def apply(connection: Connection, lesson_id: str, rule: str, guard: Guard | None) -> None:
    query = """
        UPDATE lessons SET state = 'applied', rule = %(rule)s, guard_kind = %(kind)s,
                           guard_pattern = %(pattern)s, applied_at = now() WHERE id = %(id)s
    """
    connection.execute(query, {"id": lesson_id, "rule": rule} | _guard_values(guard))


def reword(connection: Connection, lesson_id: str, rule: str) -> None:
    connection.execute("UPDATE lessons SET rule = %s WHERE id = %s", (rule, lesson_id))


def pause(connection: Connection, lesson_id: str, until: datetime | None) -> None:
    """Pauses a lesson's guard, or with no time resumes it."""
    connection.execute("UPDATE lessons SET paused_until = %s WHERE id = %s", (until, lesson_id))


def reject(connection: Connection, lesson_id: str) -> None:
    """Remembers the instances that stand, so that one which is reopened later counts as new."""
    query = f"""
        UPDATE lessons l SET state = 'rejected', defects = ARRAY(
            SELECT id FROM instances WHERE id = ANY({_CURRENT_DEFECTS}) ORDER BY number)
        WHERE id = %s
    """
    connection.execute(query, (lesson_id,))


def retire(connection: Connection, lesson_id: str, by: str, reason: str | None) -> None:
    query = f"""
        UPDATE lessons l SET state = 'retired', defects = {_CURRENT_DEFECTS}, retired_at = now(),
                             retired_by = %s, retired_because = %s, paused_until = NULL
        WHERE id = %s
    """
    connection.execute(query, (by, reason, lesson_id))


def _guard_values(guard: Guard | None) -> dict[str, str | None]:
    return {"kind": guard.kind if guard else None, "pattern": guard.pattern if guard else None}
