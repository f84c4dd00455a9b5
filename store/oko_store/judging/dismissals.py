"""The findings that the operator lately dismissed, for the judge to learn from."""

from oko.questions.dismissals import MOST_SHOWN, Dismissal
from oko_store.database import Connection, rows
from oko_store.defects.defects import MAY_BE_SENT
from oko_store.scope import may_be_sent

NO_REASON = "as no defect"
"""The note in a defect's history when its dismissal gave no reason."""

_DAYS = 90


def recent(connection: Connection, session_id: int, *, with_preferences: bool) -> list[Dismissal]:
    """Lists those of the session's product, with the ones that have a reason first."""
    product = "(SELECT product_id FROM sessions WHERE id = %(session)s)"
    query = f"""
        SELECT kind, title, reason FROM (
            SELECT 'fault' AS kind, d.title, nullif(h.note, %(no_reason)s) AS reason, h.at
            FROM defects d, LATERAL (
                SELECT note, at FROM defect_history WHERE defect_id = d.id AND change = 'dismissed'
                ORDER BY id DESC LIMIT 1) h
            WHERE d.state = 'dismissed' AND d.product_id = {product} AND {MAY_BE_SENT}
              AND EXISTS (SELECT FROM defect_evidence v JOIN subjects q ON q.id = v.subject_id
                          WHERE v.defect_id = d.id AND q.question IN ('fault', 'reflection'))
            UNION ALL SELECT 'preference', j.details ->> 'rule', p.dismissal_reason, p.dismissed_at
            FROM preferences p JOIN judgments j ON j.id = p.judgment_id
            JOIN subjects q ON q.id = p.subject_id JOIN sessions s ON s.id = q.session_id
            WHERE %(with_preferences)s AND s.product_id = {product} AND {may_be_sent("s.id")}
        ) dismissed WHERE at > now() - interval '{_DAYS} days'
        ORDER BY reason IS NULL, at DESC, title LIMIT {MOST_SHOWN}
    """
    values = {"session": session_id, "no_reason": NO_REASON, "with_preferences": with_preferences}
    return rows(connection, Dismissal, query, values)
