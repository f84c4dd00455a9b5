"""Changes to the defect register. Each one is kept as history."""

from dataclasses import dataclass
from types import EllipsisType
from typing import Protocol

from oko.refusals import Refusal
from oko.subjects import NewSubject
from oko_store.database import Connection, any_word_of, column, first_row, value
from oko_store.judging import subjects

_RECENT = 8

MAY_BE_SENT = """d.id NOT IN (
    SELECT v.defect_id FROM withheld_sessions w JOIN subjects shown ON shown.session_id = w.id
    JOIN defect_evidence v ON v.subject_id = shown.id)
"""
"""A condition on `defects d`, whose title and shape can repeat an excluded session's words."""


class DefectChanged(Refusal):
    """Another writer got there first, and what it wrote stands."""


class AsRead(Protocol):
    """A defect as some query read it."""

    @property
    def id(self) -> str: ...
    @property
    def owner(self) -> str | None: ...
    @property
    def version(self) -> int: ...


@dataclass(frozen=True)
class StoredDefect:
    id: str
    state: str
    title: str
    product_id: int
    product: str
    shape_id: str | None
    signal: str | None
    owner: str | None
    version: int
    is_touched: bool
    """Whether anyone but Oko has changed it."""


@dataclass(frozen=True)
class NewDefect:
    title: str
    priority: str = "normal"
    surface: str | None = None
    category: str | None = None
    found_in: str | None = None
    impact: str | None = None
    repair: str | None = None
    signal: str | None = None


def recent_titles(connection: Connection, message_id: str) -> dict[str, str]:
    """Returns the latest open defects that earlier messages of the same session showed."""
    query = f"""
        SELECT d.id, d.title
        FROM messages this
        JOIN messages m ON m.session_id = this.session_id AND m.ordinal < this.ordinal
        JOIN subjects q ON q.message_id = m.id
        JOIN defect_evidence v ON v.subject_id = q.id AND v.stands
        JOIN defects d ON d.id = v.defect_id AND d.state IN ('open', 'repaired')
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


def find(connection: Connection, defect_id: str | None) -> StoredDefect | None:
    query = """
        SELECT id, state, title, product_id, shape_id, signal, owner, version,
               (SELECT name FROM products WHERE id = product_id) AS product, EXISTS (
            SELECT FROM defect_history WHERE defect_id = d.id AND changed_by IS NOT NULL
        ) AS is_touched
        FROM defects d WHERE id = %s
    """
    return first_row(connection, StoredDefect, query, (defect_id,))


def create(connection: Connection, new: NewDefect, subject_id: int) -> StoredDefect:
    """Adds a defect to the product of the subject that shows it."""
    query = f"""
        INSERT INTO defects (product_id, {", ".join(vars(new))})
        SELECT s.product_id, {", ".join(f"%({name})s" for name in vars(new))}
        FROM subjects q JOIN sessions s ON s.id = q.session_id WHERE q.id = %(subject)s RETURNING id
    """
    created = find(connection, value(connection, query, vars(new) | {"subject": subject_id}))
    assert created is not None
    return created


def queue_shape(connection: Connection, defect_id: str) -> None:
    """Its shape is asked for again if its title changes, and not at all while it does not stand."""
    query = """
        SELECT q.session_id, md5(d.title), d.state IN ('withdrawn', 'dismissed')
        FROM defects d JOIN defect_evidence v ON v.defect_id = d.id
        JOIN subjects q ON q.id = v.subject_id
        WHERE d.id = %s AND d.signal IS NULL ORDER BY q.id LIMIT 1
    """
    for session_id, fingerprint, retired in connection.execute(query, (defect_id,)).fetchall():
        subject = NewSubject(defect_id, fingerprint, retired=retired)
        subjects.refresh(connection, "shape", session_id, [subject], are_all=False)


def quotes(connection: Connection, defect_id: str, limit: int) -> list[tuple[int, str]]:
    """Each one's event and words, those of its first evidence first."""
    query = """
        SELECT c.event_id, c.quote FROM defect_evidence v JOIN citations c USING (judgment_id)
        WHERE v.defect_id = %s ORDER BY v.stands DESC, v.subject_id, c.event_id LIMIT %s
    """
    return connection.execute(query, (defect_id, limit)).fetchall()


def may_be_sent(connection: Connection, defect_ids: list[str]) -> list[str]:
    query = f"SELECT id FROM defects d WHERE id = ANY(%s::text[]) AND {MAY_BE_SENT}"
    allowed = set(column(connection, query, (defect_ids,)))
    return [defect_id for defect_id in defect_ids if defect_id in allowed]


def title(connection: Connection, defect_id: str) -> str:
    return str(value(connection, "SELECT title FROM defects WHERE id = %s", (defect_id,)))


def open_and_like(connection: Connection, event_id: int) -> dict[str, str]:
    """The titles of the open defects, in the event's product, that share the most words with it."""
    query = f"""
        SELECT d.id, d.title FROM events e JOIN sessions s ON s.id = e.session_id
        JOIN defects d ON d.product_id = s.product_id AND d.state IN ('open', 'repaired')
        WHERE e.id = %s AND d.signal IS NULL AND {MAY_BE_SENT}
        ORDER BY ts_rank(to_tsvector('english', d.title), {any_word_of("e.text")}) DESC,
                 d.number DESC LIMIT {_RECENT}
    """
    return dict(connection.execute(query, (event_id,)).fetchall())


def open_of_class(connection: Connection, shape_id: str, signal: str) -> str | None:
    """Finds the shape's open class defect, or one that the signal recorded under another shape."""
    query = """
        SELECT d.id FROM defects d JOIN shapes h ON h.id = %s AND h.product_id = d.product_id
        WHERE (d.shape_id = h.id AND d.signal IS NOT NULL OR d.signal = %s)
          AND d.state IN ('open', 'repaired') ORDER BY d.shape_id <> h.id, d.number LIMIT 1
    """
    found: str | None = value(connection, query, (shape_id, signal))
    return found


def open_like(connection: Connection, defect_id: str) -> list[str]:
    """The other instances of its shape that have no repair."""
    query = """
        SELECT i.id FROM defects d JOIN instances i USING (shape_id)
        WHERE d.id = %s AND i.id <> d.id AND i.state = 'open' ORDER BY i.number
    """
    return column(connection, query, (defect_id,))


def owned_by(connection: Connection, session: str) -> list[str]:
    query = "SELECT id FROM defects WHERE owner = %s AND state = 'open' ORDER BY number"
    return column(connection, query, (session,))


def misplaced(connection: Connection) -> list[tuple[str, int]]:
    """Those whose session has been given to another product, each with that product."""
    query = """
        SELECT DISTINCT ON (d.id) d.id, s.product_id, d.product_id AS own
        FROM defects d JOIN defect_evidence v ON v.defect_id = d.id
        JOIN subjects q ON q.id = v.subject_id JOIN sessions s ON s.id = q.session_id
        ORDER BY d.id, q.id
    """
    return [(defect, new) for defect, new, own in connection.execute(query) if new != own]


def place(connection: Connection, defect_id: str, product_id: int, shape_id: str | None) -> None:
    query = "UPDATE defects SET product_id = %s, shape_id = %s WHERE id = %s"
    connection.execute(query, (product_id, shape_id, defect_id))


def link(connection: Connection, defect_id: str, subject_id: int, judgment_id: int) -> None:
    connection.execute(
        """
        INSERT INTO defect_evidence (subject_id, defect_id, judgment_id) VALUES (%s, %s, %s)
        ON CONFLICT (subject_id) DO UPDATE SET judgment_id = excluded.judgment_id, stands = true
        """,
        (subject_id, defect_id, judgment_id),
    )


def current_subjects(connection: Connection, defect_id: str) -> list[int]:
    query = "SELECT subject_id FROM defect_evidence WHERE defect_id = %s AND stands"
    return column(connection, query, (defect_id,))


def contradict(connection: Connection, subject_id: int) -> None:
    query = "UPDATE defect_evidence SET stands = false WHERE subject_id = %s"
    connection.execute(query, (subject_id,))


def mark_rediscovered(connection: Connection, defect_id: str) -> bool:
    """Returns whether that is new."""
    query = "UPDATE defects SET rediscovered = true WHERE id = %s AND NOT rediscovered"
    return bool(connection.execute(query, (defect_id,)).rowcount)


def record(
    connection: Connection,
    read: AsRead,
    change: str,
    note: str,
    *,
    state: str | None = None,
    title: str | None = None,
    owner: str | EllipsisType | None = ...,
    by: str | None = None,
) -> None:
    """Changes a defect and adds that to its history, unless it has changed since it was read."""
    query = """
        WITH changed AS (
            UPDATE defects SET version = version + 1, state = coalesce(%s, state),
                               title = coalesce(%s, title), owner = %s
            WHERE id = %s AND version = %s RETURNING id)
        INSERT INTO defect_history (defect_id, change, note, changed_by)
        SELECT id, %s, %s, %s FROM changed
    """
    owner = read.owner if owner is ... else owner
    values = (state, title, owner, read.id, read.version, change, note, by)
    if not connection.execute(query, values).rowcount:
        now = value(connection, "SELECT owner FROM defects WHERE id = %s", (read.id,))
        if now == read.owner:
            raise DefectChanged(f"{read.id} changed concurrently, and was left so; run this again")
        raise DefectChanged(
            f"the owner of {read.id} changed concurrently, and is now {now or 'nobody'}"
        )
