"""The operator's decisions in triage, each with what undoing it takes."""

from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Jsonb

from oko.fields import Record
from oko_store.database import Connection, column, first_row, rows


@dataclass(frozen=True)
class Decision:
    id: int
    finding: str
    action: str
    """`keep`, `done`, `not_done` or `dismiss`."""
    at: datetime


LOOKED_AT = """(
    SELECT finding FROM triage_decisions UNION SELECT task_id FROM standing_marks
    UNION SELECT defect_id FROM defect_history WHERE changed_by IS NOT NULL)
"""
"""The ids of the findings that anyone has decided on, marked or changed by hand."""
_LAST_MARK = "(SELECT max(id) FROM task_marks WHERE task_id = x.task_id)"
_LAST_BY_HAND = """(
    SELECT max(id) FROM defect_history WHERE defect_id = x.defect_id AND changed_by IS NOT NULL)
"""
_IS_LAST_WORD = f"""(
    x.action = 'keep' OR x.mark_id = {_LAST_MARK} OR x.history_id = {_LAST_BY_HAND}
    OR x.at = (SELECT dismissed_at FROM preferences WHERE id = x.preference_id))
"""


def looked_at(connection: Connection) -> set[str]:
    return set(column(connection, LOOKED_AT))


def add(connection: Connection, finding: str, action: str, earlier: Record | None) -> Decision:
    """Records a decision. Call it in the transaction that carried it out, afterwards."""
    query = f"""
        INSERT INTO triage_decisions (task_id, defect_id, preference_id, action, earlier, mark_id,
                                      history_id)
        SELECT x.*, %(action)s, %(earlier)s, CASE WHEN %(changed)s THEN {_LAST_MARK} END,
               CASE WHEN %(changed)s THEN {_LAST_BY_HAND} END
        FROM (SELECT (SELECT id FROM tasks WHERE id = %(id)s) AS task_id,
                     (SELECT id FROM defects WHERE id = %(id)s) AS defect_id,
                     (SELECT id FROM preferences WHERE id = %(id)s) AS preference_id) x
        RETURNING id, finding, action, at
    """
    values = {"id": finding, "action": action, "changed": action != "keep"}
    return rows(connection, Decision, query, values | {"earlier": earlier and Jsonb(earlier)})[0]


def undoable(connection: Connection, decision_id: int | None = None) -> Decision | None:
    """Returns that decision, or else the latest, unless its finding was changed by hand since."""
    query = f"""
        SELECT id, finding, action, at FROM triage_decisions x
        WHERE id = coalesce(%s::bigint, (SELECT max(id) FROM triage_decisions)) AND {_IS_LAST_WORD}
    """
    return first_row(connection, Decision, query, (decision_id,))


def remove(connection: Connection, decision_id: int) -> Record:
    """Deletes a decision with its mark or its line of history, and returns what it overwrote."""
    query = """
        WITH x AS (DELETE FROM triage_decisions WHERE id = %s RETURNING *),
             mark AS (DELETE FROM task_marks WHERE id = (SELECT mark_id FROM x)),
             line AS (DELETE FROM defect_history WHERE id = (SELECT history_id FROM x))
        SELECT coalesce(earlier, '{}') FROM x
    """
    earlier: Record = column(connection, query, (decision_id,))[0]
    return earlier


def restore_defect(connection: Connection, defect_id: str, state: str, owner: str | None) -> None:
    query = "UPDATE defects SET state = %s, owner = %s, version = version + 1 WHERE id = %s"
    connection.execute(query, (state, owner, defect_id))


def task_notes(connection: Connection, task_id: str) -> list[int]:
    query = "SELECT id FROM task_history WHERE task_id = %s ORDER BY id"
    return column(connection, query, (task_id,))


def keep_only_notes(connection: Connection, task_id: str, note_ids: list[int]) -> None:
    query = "DELETE FROM task_history WHERE task_id = %s AND id <> ALL(%s::bigint[])"
    connection.execute(query, (task_id, note_ids))
