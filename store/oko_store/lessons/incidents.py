"""What a lesson can be drafted from: defects and preferences, as messages and calls alone."""

import re
from collections import Counter
from dataclasses import dataclass

from oko.borrowed import without_borrowed
from oko.events import Sender
from oko.questions.lesson import Incident, Shown, may_be_shown
from oko.shell import simple_commands
from oko_store.database import Connection, column, rows
from oko_store.defects.defects import MAY_BE_SENT
from oko_store.scope import PRODUCT_ID, may_be_sent
from oko_store.sessions import steps

_NEARBY_CALLS, _MOST_CITED, _MOST_CHECKS = 8, 10, 4
_CHECKS = "test|tests|pytest|vitest|jest|lint|check|typecheck|tsc|mypy|vet|clippy|build"
_IS_CHECK = re.compile(rf"(?:\S+ ){{0,4}}(?:{_CHECKS})(?:[: ].*)?")
_LOOKING_TOOLS = ["read", "grep", "glob", "ls", "todowrite", "update_plan", "write_stdin"]
_LOOKING_PROGRAMS = {
    "cat",
    "cd",
    "echo",
    "find",
    "gh",
    "git",
    "grep",
    "ls",
    "rg",
    "sed",
    "test",
    "which",
}


@dataclass(frozen=True)
class Occasion:
    """A standing defect or preference, and where it was found."""

    id: str
    title: str
    product: str
    shape_id: str | None
    is_serious: bool
    session_id: int
    runtime: str
    directory: str | None
    judgment_ids: list[int]
    event: int
    """One of its session's, by which forgetting that session finds the draft."""


_IN_SESSION = """
    s.id AS session_id, s.runtime, s.directory,
    (SELECT name FROM products WHERE id = s.product_id) AS product,
    (SELECT id FROM events WHERE session_id = s.id ORDER BY position LIMIT 1) AS event
"""


def occasions(connection: Connection, ids: list[str]) -> list[Occasion]:
    """Those that a transcript shows and a model may see, best evidence first.

    That is the serious, then those that the operator noticed, then the newest.
    """
    query = f"""
        SELECT id, title, product, shape_id, is_serious, session_id, runtime, directory,
               judgment_ids, event FROM (
            SELECT d.id, d.title, d.shape_id, d.severity IS NOT DISTINCT FROM 'serious'
                       AS is_serious, {_IN_SESSION}, m.dated, d.number, d.noticed,
                   i.judgment_id || ARRAY(SELECT judgment_id FROM defect_evidence
                                          WHERE defect_id = d.id AND stands) AS judgment_ids
            FROM instances i JOIN defects d USING (id) JOIN sessions s ON s.id = i.session_id
            JOIN messages m ON m.id = i.message_id
            WHERE i.id = ANY(%(ids)s::text[]) AND {MAY_BE_SENT}
            UNION ALL
            SELECT p.id, j.details ->> 'rule', NULL, false, {_IN_SESSION}, p.dated, p.number, true,
                   ARRAY[j.id]
            FROM stated_preferences p JOIN judgments j ON j.id = p.judgment_id
            JOIN sessions s ON s.id = p.session_id
            WHERE p.id = ANY(%(ids)s::text[]) AND {may_be_sent("s.id")}) found
        ORDER BY is_serious DESC, noticed IS TRUE DESC, dated DESC, number
    """
    return rows(connection, Occasion, query, {"ids": ids})


def serious_defects(connection: Connection, product: str | None) -> list[str]:
    query = f"""
        SELECT id FROM instances i JOIN defects d USING (id)
        WHERE d.severity = 'serious' AND d.state <> 'closed'
          AND (%(product)s::text IS NULL OR d.product_id = {PRODUCT_ID}) ORDER BY d.number
    """
    return column(connection, query, {"product": product})


def other_rules(connection: Connection, product: str | None, but: list[str]) -> dict[str, str]:
    """The applied and proposed rules that hold in the product, or everywhere, by lesson."""
    query = f"""
        SELECT l.id, l.rule FROM lessons l
        WHERE l.state IN ('applied', 'proposed') AND l.id <> ALL(%(but)s::text[])
          AND (l.product_id IS NULL OR l.product_id = {PRODUCT_ID})
          AND NOT EXISTS (SELECT FROM citations c JOIN events e ON e.id = c.event_id
                          WHERE c.judgment_id = l.judgment_id
                            AND NOT {may_be_sent("e.session_id")})
        ORDER BY l.number
    """
    return dict(connection.execute(query, {"product": product, "but": but}).fetchall())


def told(connection: Connection, title: str, found: list[Occasion]) -> tuple[str, list[Incident]]:
    """Returns a title and its incidents, with no tool's output in either."""
    incidents = []
    for each in found:
        output, allowed = _texts(connection, each.session_id)
        title = without_borrowed(title, output, allowed)
        incidents.append(
            Incident(
                without_borrowed(each.title, output, allowed),
                _steps(connection, each),
                each.is_serious,
                each.directory,
                _checks(connection, each.session_id),
            )
        )
    return title, incidents


def _texts(connection: Connection, session_id: int) -> tuple[str, str]:
    """What the session's tools returned, and its messages and calls."""
    query = """
        SELECT lower(string_agg(text, ' ') FILTER (WHERE sender = 'tool')),
               lower(string_agg(text, ' ') FILTER (WHERE sender = 'operator' OR type = 'tool_call'))
        FROM events WHERE session_id = %s
    """
    [(output, allowed)] = connection.execute(query, (session_id,))
    return output or "", allowed or ""


def _steps(connection: Connection, occasion: Occasion) -> list[Shown]:
    """What the findings cite, with a call in place of its result, and what lay around it."""
    query = f"""
        SELECT c.event_id, min(c.quote) FROM citations c JOIN events e ON e.id = c.event_id
        WHERE c.judgment_id = ANY(%s::bigint[]) AND e.session_id = %s
        GROUP BY 1 ORDER BY min(c.judgment_id), 1 LIMIT {_MOST_CITED}
    """
    quotes = dict[int, str](
        connection.execute(query, (occasion.judgment_ids, occasion.session_id)).fetchall()
    )
    cited = sorted(steps.by_id(connection, [*quotes]).values(), key=lambda step: step.position)
    if not cited:
        return []
    act = next((step for step in cited if step.event.sender is Sender.AGENT), cited[0])
    ids = {(step.call or step.event).id for step in cited}
    if asked := steps.message_before(connection, act.session_id, act.position):
        ids.add(asked.event.id)
    query = f"""
        (SELECT id FROM current_events
         WHERE session_id = %(session)s AND position < %(act)s AND type = 'tool_call'
           AND lower(tool_name) <> ALL(%(looking)s) AND NOT sidechain
         ORDER BY position DESC LIMIT {_NEARBY_CALLS})
        UNION ALL (SELECT id FROM current_events
                   WHERE session_id = %(session)s AND position > %(act)s AND sender = 'operator'
                   ORDER BY position LIMIT 1)
    """
    values = {"session": act.session_id, "act": act.position, "looking": _LOOKING_TOOLS}
    nearby = column(connection, query, values)
    ordered = sorted(steps.by_id(connection, [*ids, *nearby]).values(), key=lambda s: s.position)
    return [
        Shown(step.event, step.event.id in ids, quotes.get(step.event.id, ""))
        for step in ordered
        if may_be_shown(step.event)
    ]


def _checks(connection: Connection, session_id: int) -> list[str]:
    query = """
        SELECT text FROM current_events
        WHERE session_id = %s AND type = 'tool_call' AND length(text) < 400 AND text ~ %s
        ORDER BY position DESC LIMIT 200
    """
    lines = column(connection, query, (session_id, rf"\m({_CHECKS})\M"))
    commands = (words for line in lines for words in simple_commands(line) or ())
    run = (" ".join(words[:6]) for words in commands if words[0] not in _LOOKING_PROGRAMS)
    return [line for line, _ in Counter(filter(_IS_CHECK.fullmatch, run)).most_common(_MOST_CHECKS)]
