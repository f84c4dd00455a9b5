"""Defects as people and programs read them, each with its quotes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from oko.labels import OPEN_DEFECT_STATES
from oko_store.database import Connection, rows, value
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.judging.subjects import PENDING_CAUSE
from oko_store.judging.triage import LOOKED_AT
from oko_store.scope import BY_SMALL_LOCAL_JUDGE, PAGE, Scope, fault_in_scope, quoted_model


@dataclass(frozen=True)
class Defect:
    id: str
    product: str | None
    title: str
    state: str
    priority: str
    shape: str | None
    shape_id: str | None
    shape_pending_cause: str | None
    label: str
    session_key: str
    message_id: str | None
    ordinal: int | None
    at: datetime | None
    model: str | None
    """The model whose act the operator complained of."""
    judged_by: str
    small_local_judge: bool
    pending: bool
    """Its evidence has changed since it was judged, so totals leave it out."""
    owner: str | None
    version: int
    """Raised by each change."""
    signal: str | None
    surface: str | None
    category: str | None
    found_in: str | None
    impact: str | None
    repair: str | None
    repaired_in: str | None
    repaired_in_snake_case: str | None = field(metadata={"alias": "repaired_in"})
    released_in: str | None
    recorded_at: datetime
    judgment_ids: list[int]
    evidence: list[Evidence]
    form: str | None
    """This and the next three are null until a judge has said."""
    severity: str | None
    noticed: bool | None
    """The operator pointed it out."""
    mended: bool | None
    rediscovered: bool
    """It passed the level of a `rediscovered_causes` signal, so its repair goes first."""

    @property
    def is_minor_and_mended(self) -> bool:
        return self.severity == "minor" and bool(self.mended) and not self.rediscovered

    @property
    def rank(self) -> tuple[bool, ...]:
        """Sorts what still needs the operator first, as `_RANK` does in a query."""
        return (
            self.state not in OPEN_DEFECT_STATES,
            not (self.rediscovered and self.state == "open"),
            bool(self.mended),
            self.severity != "serious" and self.priority != "high",
            self.severity == "minor",
            self.noticed is not False,
        )


_IS_MINOR_AND_MENDED = "(d.severity = 'minor' AND d.mended AND NOT d.rediscovered) IS TRUE"
_RANK = f"""ARRAY[
    d.state NOT IN {OPEN_DEFECT_STATES}, NOT (d.rediscovered AND d.state = 'open'),
    d.mended IS TRUE,
    d.severity IS DISTINCT FROM 'serious' AND d.priority <> 'high',
    d.severity IS NOT DISTINCT FROM 'minor', d.noticed IS NOT FALSE]
"""


@dataclass(frozen=True)
class DefectFilter:
    """A defect that no judge has described matches none of these."""

    forms: Sequence[str] = ()
    severities: Sequence[str] = ()
    noticed: bool | None = None
    mended: bool | None = None


ANY_DEFECT = DefectFilter()


@dataclass(frozen=True)
class Change:
    at: datetime
    change: str
    note: str | None
    changed_by: str | None


def newest_first(
    connection: Connection,
    scope: Scope,
    states: Sequence[str] | None = None,
    named: str | None = None,
    limit: int | None = None,
    only: DefectFilter = ANY_DEFECT,
) -> list[Defect]:
    """Lists the defects that have any evidence in scope, each described by its first evidence.

    `named` is a defect's id, or a shape's for all of its defects.
    """
    return _read(connection, _page("true", "0"), _values(scope, states, only, named, limit))


def ranked(
    connection: Connection,
    scope: Scope,
    states: Sequence[str],
    limit: int | None = None,
    only: DefectFilter = ANY_DEFECT,
    *,
    with_minor_mended: bool = False,
) -> list[Defect]:
    """Lists defects by their `rank`, and then newest first."""
    page = _page("true" if with_minor_mended else f"NOT {_IS_MINOR_AND_MENDED}", _RANK)
    return _read(connection, page, _values(scope, states, only, limit=limit))


def new(connection: Connection, scope: Scope, limit: int | None) -> list[Defect]:
    """Those of the open `ranked` ones that nobody has looked at."""
    page = _page(f"NOT {_IS_MINOR_AND_MENDED} AND d.id NOT IN {LOOKED_AT}", _RANK)
    return _read(connection, page, _values(scope, ["open"], ANY_DEFECT, limit=limit))


def by_id(connection: Connection, ids: Sequence[str]) -> dict[str, Defect]:
    values = _values(Scope(), None, ANY_DEFECT) | {"ids": [*ids]}
    found = _read(connection, _page("d.id = ANY(%(ids)s)", "0"), values) if ids else []
    return {defect.id: defect for defect in found}


def unmended_ids(connection: Connection, scope: Scope) -> list[tuple[str, str | None]]:
    """Lists the open defects that nobody has mended, by rank, each with its product."""
    query = f"""
        {_page("d.mended IS NOT TRUE", _RANK)}
        SELECT d.id, p.name FROM summary JOIN defects d ON d.id = defect_id
        LEFT JOIN products p ON p.id = d.product_id WHERE NOT summary.pending
        ORDER BY rank, dated DESC, summary.subject_id
    """
    return connection.execute(query, _values(scope, ["open"], ANY_DEFECT), prepare=False).fetchall()


def count_minor_mended(
    connection: Connection, scope: Scope, states: Sequence[str], only: DefectFilter = ANY_DEFECT
) -> int:
    query = f"{_page(_IS_MINOR_AND_MENDED, '0')} SELECT count(*) FROM summary"
    return int(value(connection, query, _values(replace(scope, skip=0), states, only)))


def _values(
    scope: Scope,
    states: Sequence[str] | None,
    only: DefectFilter,
    named: str | None = None,
    limit: int | None = None,
) -> dict[str, object]:
    return scope.values(
        states=states and list(states),
        name=named,
        limit=limit,
        forms=[*only.forms] or None,
        severities=[*only.severities] or None,
        noticed=only.noticed,
        mended=only.mended,
    )


def _page(condition: str, rank: str) -> str:
    """Returns SQL that defines `summary`, a page of `defects d`, and `shown`, their evidence."""
    return f"""
        WITH shown AS (
            SELECT v.defect_id, v.judgment_id, v.stands, q.judgment_id IS NULL AS pending, q.id,
                   q.session_id, q.message_id, m.ordinal, m.at, q.question, {rank} AS rank,
                   coalesce(m.dated, (SELECT active_at FROM sessions WHERE id = q.session_id)
                   ) AS dated,
                   ({fault_in_scope("v.judgment_id")}) AS in_scope,
                   bool_or(v.stands) OVER (PARTITION BY v.defect_id) AS any_stands
            FROM defect_evidence v
            JOIN defects d ON d.id = v.defect_id
            JOIN subjects q ON q.id = v.subject_id
            LEFT JOIN sessions s ON s.id = q.session_id
            LEFT JOIN messages m ON m.id = q.message_id
            WHERE (%(name)s::text IS NULL OR %(name)s IN (d.id, d.shape_id))
              AND (%(states)s::text[] IS NULL OR d.state = ANY(%(states)s))
              AND (%(forms)s::text[] IS NULL OR d.form = ANY(%(forms)s))
              AND (%(severities)s::text[] IS NULL OR d.severity = ANY(%(severities)s))
              AND (%(noticed)s::boolean IS NULL OR d.noticed = %(noticed)s)
              AND (%(mended)s::boolean IS NULL OR d.mended = %(mended)s) AND {condition}
        ), summary AS (
            SELECT defect_id, min(rank) AS rank,
                   array_agg(judgment_id ORDER BY question = 'fault', ordinal, id) AS judgment_ids,
                   bool_and(pending) AS pending, max(dated) AS dated, min(id) AS subject_id,
                   min(session_id) AS session_id, min(ordinal) AS ordinal
            FROM shown WHERE stands OR NOT any_stands GROUP BY defect_id HAVING bool_or(in_scope)
            ORDER BY rank, dated DESC, session_id, ordinal DESC, subject_id {PAGE}
        )
    """


def _read(connection: Connection, page: str, values: dict[str, object]) -> list[Defect]:
    query = f"""
        {page}
        SELECT d.id, p.name AS product, d.title, d.state, d.priority, h.name AS shape, d.shape_id,
               (SELECT {PENDING_CAUSE} FROM subjects q
                WHERE q.key = d.id AND q.question = 'shape' AND NOT q.retired
               ) AS shape_pending_cause,
               d.form, d.severity, d.noticed, d.mended, d.rediscovered,
               j.label, s.key AS session_key, first.message_id, first.ordinal,
               CASE WHEN first.message_id IS NULL THEN s.active_at ELSE first.at END AS at,
               {quoted_model("j.id")} AS model,
               j.author AS judged_by, {BY_SMALL_LOCAL_JUDGE} AS small_local_judge,
               summary.pending, d.owner, d.version, d.signal, d.surface, d.category, d.found_in,
               d.impact, d.repair, r.repository || '@' || r.commit AS repaired_in,
               r.repository || '@' || r.commit AS repaired_in_snake_case, r.released_in,
               d.recorded_at, summary.judgment_ids, ARRAY[]::text[] AS evidence
        FROM summary
        JOIN defects d ON d.id = summary.defect_id
        JOIN shown first ON first.judgment_id = summary.judgment_ids[1]
        JOIN sessions s ON s.id = first.session_id
        JOIN judgments j ON j.id = first.judgment_id
        LEFT JOIN products p ON p.id = d.product_id
        LEFT JOIN shapes h ON h.id = d.shape_id
        LEFT JOIN repairs r ON r.defect_id = d.id AND r.reopened_at IS NULL
        ORDER BY summary.rank, summary.dated DESC, summary.session_id, summary.ordinal DESC,
                 summary.subject_id
    """
    found = rows(connection, Defect, query, values)
    cited = judgments.evidence(connection, [j for defect in found for j in defect.judgment_ids])
    return [
        replace(defect, evidence=_once([quote for j in defect.judgment_ids for quote in cited[j]]))
        for defect in found
    ]


def _once(quotes: list[Evidence]) -> list[Evidence]:
    """Drops words that a second judgment quotes again, and gives release 1's quotes a role."""
    kept: list[Evidence] = []
    for quote in quotes:
        if not any(each.event_id == quote.event_id and quote.quote in each.quote for each in kept):
            role = quote.role or ("claim" if quote.sender == "agent" else "proof")
            kept.append(replace(quote, role=role))
    return kept


def history(connection: Connection, defect_id: str) -> list[Change]:
    query = (
        "SELECT at, change, note, changed_by FROM defect_history WHERE defect_id = %s ORDER BY id"
    )
    return rows(connection, Change, query, (defect_id,))
