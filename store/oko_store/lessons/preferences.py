"""Standing preferences: what the operator said that should hold in later sessions too."""

from dataclasses import dataclass, replace
from datetime import datetime

from oko.evidence import Span
from oko.questions.outcomes import Quote
from oko.questions.review import KnownPreference
from oko_store.database import Connection, column, rows
from oko_store.judging import judgments
from oko_store.judging.judgments import Evidence
from oko_store.judging.windows import StoredWindow
from oko_store.scope import BY_SMALL_LOCAL_JUDGE, MESSAGE_IN_SCOPE, PAGE, Scope, may_be_sent
from oko_store.sessions import steps

_MOST_SHOWN = 10


@dataclass(frozen=True)
class Preference:
    id: str
    product: str | None
    quote: str
    rule: str
    """In the judge's words, which nobody has approved."""
    state: str
    """`standing`, `replaced` or `dismissed`."""
    replaced_by: str | None
    session_key: str
    message_id: str
    at: datetime | None
    judged_by: str
    small_local_judge: bool
    judgment_id: int
    evidence: list[Evidence]


def newest_first(
    connection: Connection,
    scope: Scope,
    limit: int | None = None,
    *,
    only_standing: bool = True,
    named: str | None = None,
) -> list[Preference]:
    query = f"""
        SELECT * FROM (
            SELECT p.id, (SELECT name FROM products WHERE id = p.product_id) AS product,
                   (SELECT min(quote) FROM citations WHERE judgment_id = j.id) AS quote,
                   j.details ->> 'rule' AS rule, p.replaced_by,
                   CASE WHEN p.dismissed_by IS NOT NULL THEN 'dismissed'
                        WHEN p.replaced_by IS NOT NULL THEN 'replaced' ELSE 'standing' END AS state,
                   s.key AS session_key, p.message_id, m.at, j.author AS judged_by,
                   {BY_SMALL_LOCAL_JUDGE} AS small_local_judge, p.judgment_id,
                   ARRAY[]::text[] AS evidence
            FROM stated_preferences p JOIN judgments j ON j.id = p.judgment_id
            JOIN messages m ON m.id = p.message_id JOIN sessions s ON s.id = p.session_id
            WHERE {MESSAGE_IN_SCOPE} AND p.id = coalesce(%(id)s, p.id)) stated
        WHERE state = 'standing' OR NOT %(only_standing)s
        ORDER BY at DESC NULLS LAST, judgment_id DESC {PAGE}
    """
    values = scope.values(limit=limit, only_standing=only_standing, id=named)
    found = rows(connection, Preference, query, values)
    cited = judgments.evidence(connection, [each.judgment_id for each in found])
    return [replace(each, evidence=cited[each.judgment_id]) for each in found]


def said_in(connection: Connection, message_ids: list[str]) -> dict[str, Span]:
    """Returns the words of each preference ever found in these messages, by its subject's key."""
    query = """
        SELECT q.key, c.event_id, c.start, c.quote FROM preferences p
        JOIN subjects q ON q.id = p.subject_id JOIN citations c ON c.judgment_id = p.judgment_id
        WHERE q.message_id = ANY(%s::text[]) ORDER BY p.number
    """
    return {key: Span(*span) for key, *span in connection.execute(query, (message_ids,))}


def keep(connection: Connection, subject_id: int, judgment_id: int) -> str:
    """Records a preference. One that is found again keeps its id, and any dismissal."""
    query = """
        INSERT INTO preferences (subject_id, judgment_id, matter) VALUES (%(q)s, %(j)s, %(q)s)
        ON CONFLICT (subject_id) DO UPDATE SET judgment_id = excluded.judgment_id RETURNING id
    """
    return str(column(connection, query, {"q": subject_id, "j": judgment_id})[0])


def relate(connection: Connection, one: str, other: str) -> None:
    """Records that two preferences are about the same thing, so that only the later stands."""
    query = """
        WITH pair AS (SELECT matter FROM preferences WHERE id IN (%s, %s))
        UPDATE preferences SET matter = (SELECT min(matter) FROM pair)
        WHERE matter IN (SELECT matter FROM pair)
    """
    connection.execute(query, (one, other))


def dismiss(
    connection: Connection, preference_id: str, by: str | None, reason: str | None = None
) -> None:
    """Dismisses a preference, or with no name brings it back."""
    query = """
        UPDATE preferences SET dismissed_by = %(by)s,
            dismissed_at = CASE WHEN %(dismissed)s THEN now() END,
            dismissal_reason = CASE WHEN %(dismissed)s THEN coalesce(%(why)s, dismissal_reason) END
        WHERE id = %(id)s
    """
    values = {"id": preference_id, "by": by, "dismissed": by is not None, "why": reason}
    connection.execute(query, values)


def carried_into(connection: Connection, window: StoredWindow) -> list[KnownPreference]:
    query = f"""
        SELECT id FROM stated_preferences
        WHERE product_id = (SELECT product_id FROM sessions WHERE id = %s) AND window_id <> %s
          AND replaced_by IS NULL ORDER BY dated DESC, message_id LIMIT {_MOST_SHOWN}
    """
    return as_known(connection, column(connection, query, (window.session_id, window.id)))


def later_than(connection: Connection, preference_ids: list[str]) -> list[str]:
    """Lists the next preferences that other sessions of the same product stated."""
    query = f"""
        SELECT later.id FROM stated_preferences p JOIN stated_preferences later USING (product_id)
        WHERE p.id = ANY(%s::text[]) AND later.session_id <> p.session_id AND later.dated > p.dated
        GROUP BY later.id, later.dated ORDER BY later.dated LIMIT 3 * {_MOST_SHOWN}
    """
    return column(connection, query, (preference_ids,))


def as_known(connection: Connection, preference_ids: list[str]) -> list[KnownPreference]:
    query = f"""
        SELECT p.id, c.event_id, c.quote FROM preferences p JOIN citations c USING (judgment_id)
        JOIN subjects q ON q.id = p.subject_id AND {may_be_sent("q.session_id")}
        WHERE p.id = ANY(%(ids)s::text[]) ORDER BY array_position(%(ids)s::text[], p.id)
    """
    found = connection.execute(query, {"ids": preference_ids}).fetchall()
    said = steps.by_id(connection, [event_id for _, event_id, _ in found])
    return [KnownPreference(name, Quote(said[event], quote)) for name, event, quote in found]
