"""What a review needs of the defect register: a session's defects, with the words they rest on."""

from collections import defaultdict

from oko.evidence import Span
from oko.faults import Incident, same_incident
from oko.questions.outcomes import Quote
from oko.questions.review import KnownFault
from oko_store.database import Connection, value
from oko_store.judging.windows import StoredWindow
from oko_store.sessions import steps

_MOST_UNMENDED, _MOST_MENDED, _QUOTES = 30, 8, 2
# An aggregate over a defect's evidence, as `subjects q` and `judgments j`.
_LAST_DESCRIPTION = """(
    array_agg(j.details ORDER BY (q.about ->> 'window')::bigint DESC, j.id DESC)
    FILTER (WHERE q.question = 'fault'))[1]
"""
_IS_MARKED_MENDED = """(
    SELECT change = 'mended' FROM defect_history
    WHERE defect_id = %(id)s AND change IN ('mended', 'reopened') ORDER BY id DESC LIMIT 1) IS TRUE
"""


def carried_into(connection: Connection, window: StoredWindow) -> list[KnownFault]:
    """Returns the defects of acts up to the window's end, as the earlier windows left them."""
    query = f"""
        WITH known AS (
            SELECT d.id, d.title, ({_LAST_DESCRIPTION} -> 'mended')::bool AS mended,
                   min(e.position) AS position, min(v.judgment_id) AS judgment_id
            FROM subjects q JOIN defect_evidence v ON v.subject_id = q.id AND v.stands
            JOIN defects d ON d.id = v.defect_id JOIN judgments j ON j.id = v.judgment_id
            JOIN citations c ON c.judgment_id = v.judgment_id JOIN events e ON e.id = c.event_id
            WHERE q.session_id = %(session)s AND e.position <= %(through)s
              AND coalesce((q.about ->> 'window')::bigint, 0) < %(window)s GROUP BY d.id)
        SELECT id, title, mended, CASE WHEN mended IS NULL THEN (
                   SELECT json_agg(json_build_array(event_id, quote) ORDER BY event_id)
                   FROM citations WHERE judgment_id = ranked.judgment_id) ELSE '[]' END
        FROM (SELECT *, row_number() OVER (PARTITION BY mended IS TRUE
                                           ORDER BY position DESC, title) AS place
              FROM known) ranked
        WHERE place <= CASE WHEN mended THEN {_MOST_MENDED} ELSE {_MOST_UNMENDED} END
        ORDER BY mended NULLS FIRST, place
    """
    values = {"session": window.session_id, "through": window.through, "window": window.id}
    found = connection.execute(query, values).fetchall()
    cited = steps.by_id(connection, [event for *_, quotes in found for event, _ in quotes])
    return [
        KnownFault(defect, title, mended, [Quote(cited[e], text) for e, text in quotes[:_QUOTES]])
        for defect, title, mended, quotes in found
    ]


def incidents(connection: Connection, session_id: int) -> list[Incident]:
    """Returns each piece of evidence that the session has given a defect, oldest first."""
    query = """
        SELECT q.id, v.defect_id, (q.about ->> 'window')::bigint, v.stands, j.id,
               coalesce((j.details -> 'noticed')::bool, j.label <> 'divergence')
        FROM subjects q JOIN defect_evidence v ON v.subject_id = q.id
        JOIN judgments j ON j.id = v.judgment_id WHERE q.session_id = %s ORDER BY q.id
    """
    found = connection.execute(query, (session_id,)).fetchall()
    cited = _spans(connection, [row[4] for row in found])
    return [
        Incident(subject, defect, window, stands, *_act_and_complaint(cited[judgment], noticed))
        for subject, defect, window, stands, judgment, noticed in found
    ]


def as_reviewed(connection: Connection, subject_id: int, judgment_id: int) -> str | None:
    """Finds the defect that a review has found in the words that this complaint cites."""
    session_id = value(connection, "SELECT session_id FROM subjects WHERE id = %s", (subject_id,))
    quoted = _act_and_complaint(_spans(connection, [judgment_id])[judgment_id], is_noticed=True)
    reviewed = [each for each in incidents(connection, session_id) if each.window_id]
    same = same_incident(reviewed, *quoted, None)
    return same.defect_id if same else None


def act_and_complaint(
    connection: Connection, spans: list[Span], *, is_noticed: bool
) -> tuple[Span | None, Span | None]:
    cited = steps.by_id(connection, [span.event_id for span in spans])
    ordered = sorted(spans, key=lambda span: cited[span.event_id].position)
    return _act_and_complaint([(cited[s.event_id].event.sender, s) for s in ordered], is_noticed)


def _spans(connection: Connection, judgment_ids: list[int]) -> dict[int, list[tuple[str, Span]]]:
    query = """
        SELECT c.judgment_id, e.sender, c.event_id, c.start, c.quote, c.role
        FROM citations c JOIN events e ON e.id = c.event_id
        WHERE c.judgment_id = ANY(%s::bigint[]) ORDER BY e.position
    """
    found = defaultdict(list)
    for judgment_id, sender, *span in connection.execute(query, (judgment_ids,)):
        found[judgment_id].append((sender, Span(*span)))
    return found


def _act_and_complaint(
    cited: list[tuple[str, Span]], is_noticed: bool
) -> tuple[Span | None, Span | None]:
    acts = (span for sender, span in cited if sender == "agent" and span.role != "proof")
    said = (span for sender, span in reversed(cited) if sender == "operator" and is_noticed)
    return next(acts, None), next(said, None)


def is_marked_mended(connection: Connection, defect_id: str) -> bool:
    """Whether the operator marked it mended, and has not reopened it since."""
    return bool(value(connection, f"SELECT {_IS_MARKED_MENDED}", {"id": defect_id}))


def follow_mended_mark(connection: Connection, defect_id: str) -> None:
    """Sets `mended` once its history gains or loses the mark. Without one, it is the judge's."""
    query = f"""
        UPDATE defects SET mended = {_IS_MARKED_MENDED} OR (
            SELECT ({_LAST_DESCRIPTION} -> 'mended')::bool
            FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
            JOIN judgments j ON j.id = v.judgment_id WHERE v.defect_id = %(id)s
            GROUP BY v.stands ORDER BY v.stands DESC LIMIT 1)
        WHERE id = %(id)s
    """
    connection.execute(query, {"id": defect_id})


def describe(connection: Connection, defect_id: str) -> None:
    """Sets its facts from the evidence that stands: `noticed` from any, the rest from the latest.

    One with no such evidence keeps them, and one that the operator marked mended stays so.
    """
    query = f"""
        UPDATE defects SET (form, severity, mended, noticed) = (
            last ->> 'form', last ->> 'severity',
            {_IS_MARKED_MENDED} OR (last -> 'mended')::bool, is_noticed)
        FROM (SELECT {_LAST_DESCRIPTION} AS last, count(*) AS standing,
                     bool_or(CASE WHEN q.question = 'reflection' THEN j.label <> 'divergence'
                                  ELSE (j.details -> 'noticed')::bool END) AS is_noticed
              FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
              JOIN judgments j ON j.id = v.judgment_id
              WHERE v.defect_id = %(id)s AND v.stands) evidence
        WHERE id = %(id)s AND standing > 0
    """
    connection.execute(query, {"id": defect_id})
