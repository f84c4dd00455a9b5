"""The operator's decisions on findings, each with what undoing it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Jsonb

from oko.fields import Record
from oko_store.database import Connection, column, first_row, rows, value


@dataclass(frozen=True)
class Decision:
    id: int
    findings: list[str]
    action: str
    """`keep`, `done`, `not_done`, `ready`, `mended` or `dismiss`."""
    at: datetime


@dataclass(frozen=True)
class Part:
    """What a decision did to one of its findings."""

    id: int
    finding: str
    message_id: str | None
    """A task's request."""
    earlier: Record
    """What it overwrote."""
    is_last_word: bool
    """Nobody has marked the finding, or changed it by hand, since."""


# A mark counts only while it stands, whichever decision made it.
LOOKED_AT = """(
    SELECT finding FROM triage_decisions WHERE mark_id IS NULL
    UNION SELECT task_id FROM standing_marks
    UNION SELECT defect_id FROM defect_history WHERE changed_by IS NOT NULL)
"""
"""The ids of the findings that anyone has decided on, marked or changed by hand."""
_LAST_MARK = "(SELECT max(id) FROM task_marks WHERE task_id = x.task_id)"
_LAST_BY_HAND = """(
    SELECT max(id) FROM defect_history WHERE defect_id = x.defect_id AND changed_by IS NOT NULL)
"""
# A mechanism task has no marks: what its decision overwrote is compared when that is undone.
_IS_LAST_WORD = f"""(
    x.action = 'keep' OR x.mark_id = {_LAST_MARK} OR x.history_id = {_LAST_BY_HAND}
    OR x.at = (SELECT dismissed_at FROM preferences WHERE id = x.preference_id)
    OR x.task_id IS NOT NULL AND x.mark_id IS NULL) IS TRUE
"""


def looked_at(connection: Connection) -> set[str]:
    return set(column(connection, LOOKED_AT))


def add(
    connection: Connection, action: str, earlier: Mapping[str, Record | None]
) -> Decision | None:
    """Records one decision on all these findings, if there are any, with what it overwrote in each.

    Call it in the transaction that carried it out, afterwards.
    """
    number = value(connection, "SELECT nextval(pg_get_serial_sequence('triage_decisions', 'id'))")
    query = f"""
        INSERT INTO triage_decisions (task_id, defect_id, preference_id, decision, action, earlier,
                                      mark_id, history_id)
        SELECT x.*, %(number)s, %(action)s, %(earlier)s,
               CASE WHEN %(changed)s THEN {_LAST_MARK} END,
               CASE WHEN %(changed)s THEN {_LAST_BY_HAND} END
        FROM (SELECT (SELECT id FROM tasks WHERE id = %(id)s) AS task_id,
                     (SELECT id FROM defects WHERE id = %(id)s) AS defect_id,
                     (SELECT id FROM preferences WHERE id = %(id)s) AS preference_id) x
    """
    values = {"number": number, "action": action, "changed": action != "keep"}
    for finding, was in earlier.items():
        connection.execute(query, values | {"id": finding, "earlier": Jsonb(was or {})})
    return find(connection, number)


def find(connection: Connection, decision_id: int | None = None) -> Decision | None:
    """Returns that decision, or else the latest."""
    query = """
        SELECT decision AS id, array_agg(finding ORDER BY x.id) AS findings, action, min(at) AS at
        FROM triage_decisions x
        WHERE decision = coalesce(%s::bigint, (SELECT max(decision) FROM triage_decisions))
        GROUP BY decision, action
    """
    return first_row(connection, Decision, query, (decision_id,))


def parts(connection: Connection, decision_id: int) -> list[Part]:
    """Lists them in the order in which they were carried out."""
    query = f"""
        SELECT id, finding, (SELECT message_id FROM tasks WHERE id = x.task_id) AS message_id,
               coalesce(earlier, '{{}}') AS earlier, {_IS_LAST_WORD} AS is_last_word
        FROM triage_decisions x WHERE decision = %s ORDER BY id
    """
    return rows(connection, Part, query, (decision_id,))


def remove(connection: Connection, part_id: int) -> None:
    """Deletes a part of a decision, with its mark or its line of history."""
    query = """
        WITH x AS (DELETE FROM triage_decisions WHERE id = %s RETURNING *),
             mark AS (DELETE FROM task_marks WHERE id = (SELECT mark_id FROM x))
        DELETE FROM defect_history WHERE id = (SELECT history_id FROM x)
    """
    connection.execute(query, (part_id,))


def restore_defect(connection: Connection, defect_id: str, state: str, owner: str | None) -> None:
    query = "UPDATE defects SET state = %s, owner = %s, version = version + 1 WHERE id = %s"
    connection.execute(query, (state, owner, defect_id))


def task_notes(connection: Connection, task_id: str) -> list[int]:
    query = "SELECT id FROM task_history WHERE task_id = %s ORDER BY id"
    return column(connection, query, (task_id,))


def keep_only_notes(connection: Connection, task_id: str, note_ids: list[int]) -> None:
    query = "DELETE FROM task_history WHERE task_id = %s AND id <> ALL(%s::bigint[])"
    connection.execute(query, (task_id, note_ids))
