"""Searching the conversation and the findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from oko_store.database import Connection, rows
from oko_store.scope import (
    ALWAYS_MESSAGE_IN_SCOPE,
    BY_SMALL_LOCAL_JUDGE,
    PAGE,
    PRODUCT_ID,
    SESSION_IN_SCOPE,
    Scope,
    fault_in_scope,
    in_period,
    may_be_sent,
    of_model,
)
from oko_store.sessions.full_text import QUERY, terms_of
from oko_store.tasks.task_lists import DECIDED


@dataclass(frozen=True)
class Match:
    kind: str
    id: str | None
    state: str | None
    product: str | None
    session_key: str | None
    ordinal: int | None
    at: datetime | None
    event_id: int | None
    start: int
    """Where `text` begins in the event's whole text."""
    text: str


_MAY_BE_SHOWN = f"(NOT %(for_agent)s OR {may_be_sent('s.id')})"
_KIND = "CASE e.sender WHEN 'operator' THEN 'message' ELSE 'answer' END"
_CONVERSATION = f"""
    SELECT kind, id, NULL AS state, session_key, ordinal, at, event_id, start,
           (SELECT name FROM products WHERE id = product_id) AS product,
           (SELECT part_at(text, start) FROM events WHERE id = event_id) AS text
    FROM (
        SELECT {_KIND} AS kind, m.id, s.key AS session_key, s.product_id, m.ordinal, w.at,
               w.event_id, w.start
        FROM event_words w JOIN sessions s ON s.id = w.session_id
        JOIN events e ON e.id = w.event_id LEFT JOIN messages m ON m.event_id = e.id
        WHERE w.words @@ {QUERY} AND {SESSION_IN_SCOPE} AND {_MAY_BE_SHOWN}
          AND {in_period("coalesce(w.at, s.active_at)")}
          AND CASE e.sender
              WHEN 'operator' THEN %(messages)s AND m.id IS NOT NULL AND {of_model("m.model")}
              ELSE %(answers)s AND {of_model("e.model")} END
          AND (w.start = 0 OR NOT EXISTS (SELECT FROM event_words
              WHERE event_id = w.event_id AND start < w.start AND words @@ {QUERY}))
        ORDER BY w.at DESC NULLS LAST, w.event_id DESC {PAGE}) page
    ORDER BY at DESC NULLS LAST, event_id DESC
"""


def _has_words(text: str) -> str:
    """Spelled as the index of defects' titles is."""
    return f"words_of(left({text}, 2000)) @@ {QUERY}"


# Each gives a serial number, an id, a state, a product's id, a session, an ordinal, a time and
# a text. A small local judge's own sentences are shown nowhere, so they are not searched.
_FINDINGS = {
    "rule": f"""
        SELECT l.number, l.id, l.state, l.product_id, NULL::text, NULL::int, l.drafted_at, l.rule
        FROM lessons l LEFT JOIN judgments j ON j.id = l.judgment_id
        WHERE {_has_words("l.rule")} AND {in_period("l.drafted_at")}
          AND (l.state = 'applied' OR NOT (%(for_agent)s OR {BY_SMALL_LOCAL_JUDGE}))
          AND (%(product)s::text IS NULL OR l.product_id IS NULL OR l.product_id = {PRODUCT_ID})
          AND (l.product_id IS NULL OR NOT %(for_agent)s OR EXISTS (
              SELECT FROM sessions s WHERE s.product_id = l.product_id AND {may_be_sent("s.id")}))
          AND num_nonnulls(%(session_key)s::text, %(runtime)s::text, %(agent_model)s::text) = 0
    """,
    "preference": f"""
        SELECT p.number, p.id, state, p.product_id, s.key, m.ordinal, m.at, quote
        FROM stated_preferences p JOIN judgments j ON j.id = p.judgment_id
        JOIN messages m ON m.id = p.message_id JOIN sessions s ON s.id = p.session_id,
        LATERAL (SELECT min(quote) AS quote FROM citations WHERE judgment_id = j.id) said,
        LATERAL (SELECT CASE WHEN p.dismissed_by IS NOT NULL THEN 'dismissed'
                             WHEN p.replaced_by IS NOT NULL THEN 'replaced'
                             ELSE 'standing' END AS state) own
        WHERE {_has_words("concat_ws(' ', quote, j.details ->> 'rule')")}
          AND {ALWAYS_MESSAGE_IN_SCOPE} AND {_MAY_BE_SHOWN}
          AND (state = 'standing' OR NOT %(for_agent)s)
    """,
    "defect": f"""
        SELECT d.number, d.id, d.state, d.product_id, s.key, m.ordinal,
               coalesce(m.dated, s.active_at), d.title
        FROM defects d CROSS JOIN LATERAL (
            SELECT v.judgment_id, q.session_id, q.message_id
            FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
            WHERE v.defect_id = d.id ORDER BY v.stands DESC, q.id LIMIT 1) first
        JOIN judgments j ON j.id = first.judgment_id JOIN sessions s ON s.id = first.session_id
        LEFT JOIN messages m ON m.id = first.message_id
        WHERE {_has_words("d.title")} AND NOT {BY_SMALL_LOCAL_JUDGE} AND d.state <> 'withdrawn'
          AND {fault_in_scope("j.id")} AND {_MAY_BE_SHOWN}
          AND (d.state <> 'dismissed' OR NOT %(for_agent)s)
    """,
    "task": f"""
        SELECT j.id, t.id, {DECIDED}, s.product_id, s.key, m.ordinal, m.at, j.details ->> 'title'
        FROM title_words w JOIN judgments j ON j.id = w.judgment_id
        JOIN subjects q ON q.judgment_id = j.id AND q.question = 'verdict'
        JOIN tasks t ON t.key = q.key AND NOT t.withdrawn AND t.part_of IS NULL
        JOIN messages m ON m.id = t.message_id JOIN sessions s ON s.id = m.session_id
        LEFT JOIN standing_marks k ON k.task_id = t.id
        WHERE w.words @@ {QUERY} AND NOT {BY_SMALL_LOCAL_JUDGE}
          AND {ALWAYS_MESSAGE_IN_SCOPE} AND {_MAY_BE_SHOWN}
    """,
}


def in_conversation(
    connection: Connection,
    scope: Scope,
    words: str,
    kinds: Sequence[str],
    limit: int,
    *,
    for_agent: bool,
) -> list[Match]:
    """Lists the messages and answers that have the words, newest first."""
    sides = {"messages": "message" in kinds, "answers": "answer" in kinds}
    values = scope.values(limit=limit, for_agent=for_agent, **sides, **terms_of(words))
    return rows(connection, Match, _CONVERSATION, values) if any(sides.values()) else []


def in_findings(
    connection: Connection,
    scope: Scope,
    words: str,
    kinds: Sequence[str],
    limit: int,
    *,
    for_agent: bool,
) -> list[Match]:
    """Lists rules, preferences, defects and then tasks, each with the last found first."""
    found: list[Match] = []
    for kind, select in _FINDINGS.items():
        if kind in kinds and (wanted := scope.skip + limit - len(found)):
            query = f"""
                SELECT '{kind}' AS kind, id, state, session_key, ordinal, at, text, 0 AS start,
                       NULL AS event_id, (SELECT name FROM products WHERE id = owner) AS product
                FROM ({select} ORDER BY 1 DESC LIMIT %(limit)s)
                    found (serial, id, state, owner, session_key, ordinal, at, text)
                ORDER BY serial DESC
            """
            values = scope.values(limit=wanted, for_agent=for_agent, **terms_of(words))
            found += rows(connection, Match, query, values)
    return found[scope.skip :]
