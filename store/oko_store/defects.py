"""Changes to the defect register. Each one is kept as history."""

from dataclasses import dataclass

from oko_store.database import Connection, column, rows, value

_RECENT = 8


@dataclass(frozen=True)
class LockedDefect:
    id: str
    state: str
    is_touched: bool
    """Whether anyone but Oko has changed it."""


def recent_titles(connection: Connection, message_id: str) -> dict[str, str]:
    """The latest defects that earlier messages of the same session showed."""
    query = f"""
        SELECT d.id, d.title
        FROM messages this
        JOIN messages m ON m.session_id = this.session_id AND m.ordinal < this.ordinal
        JOIN subjects q ON q.message_id = m.id
        JOIN defect_evidence v ON v.subject_id = q.id AND v.stands
        JOIN defects d ON d.id = v.defect_id
        WHERE this.id = %s GROUP BY d.id ORDER BY max(m.ordinal) DESC LIMIT {_RECENT}
    """
    return dict(reversed(connection.execute(query, (message_id,)).fetchall()))


def of_subject(connection: Connection, subject_id: int) -> str | None:
    query = "SELECT defect_id FROM defect_evidence WHERE subject_id = %s"
    found: str | None = value(connection, query, (subject_id,))
    return found


def over_the_same_act(connection: Connection, judgment_id: int) -> str | None:
    """A divergence and the next message's complaint about that very act are one incident."""
    query = """
        SELECT v.defect_id
        FROM citations ours
        JOIN events e ON e.id = ours.event_id AND e.sender = 'agent'
        JOIN citations theirs ON theirs.event_id = e.id
        JOIN defect_evidence v ON v.judgment_id = theirs.judgment_id AND v.stands
        WHERE ours.judgment_id = %s
          AND (SELECT count(*) FROM judgments
               WHERE id IN (ours.judgment_id, theirs.judgment_id) AND label = 'divergence') = 1
        ORDER BY v.defect_id LIMIT 1
    """
    found: str | None = value(connection, query, (judgment_id,))
    return found


def locked(connection: Connection, defect_id: str | None) -> LockedDefect | None:
    query = """
        SELECT id, state, EXISTS (
            SELECT FROM defect_history WHERE defect_id = d.id AND changed_by IS NOT NULL
        ) AS is_touched
        FROM defects d WHERE id = %s FOR UPDATE
    """
    return next(iter(rows(connection, LockedDefect, query, (defect_id,))), None)


def create(connection: Connection, title: str) -> str:
    return str(value(connection, "INSERT INTO defects (title) VALUES (%s) RETURNING id", (title,)))


def link(connection: Connection, defect_id: str, subject_id: int, judgment_id: int) -> None:
    connection.execute(
        """
        INSERT INTO defect_evidence (subject_id, defect_id, judgment_id) VALUES (%s, %s, %s)
        ON CONFLICT (subject_id) DO UPDATE SET judgment_id = excluded.judgment_id, stands = true
        """,
        (subject_id, defect_id, judgment_id),
    )


def standing_subjects(connection: Connection, defect_id: str) -> list[int]:
    query = "SELECT subject_id FROM defect_evidence WHERE defect_id = %s AND stands"
    return column(connection, query, (defect_id,))


def contradict(connection: Connection, subject_id: int) -> None:
    query = "UPDATE defect_evidence SET stands = false WHERE subject_id = %s"
    connection.execute(query, (subject_id,))


def record(
    connection: Connection,
    defect_id: str,
    change: str,
    note: str,
    *,
    state: str | None = None,
    title: str | None = None,
) -> None:
    connection.execute(
        """
        WITH noted AS (INSERT INTO defect_history (defect_id, change, note)
                       VALUES (%(id)s, %(change)s, %(note)s))
        UPDATE defects SET version = version + 1, state = coalesce(%(state)s, state),
                           title = coalesce(%(title)s, title)
        WHERE id = %(id)s
        """,
        {"id": defect_id, "change": change, "note": note, "state": state, "title": title},
    )
