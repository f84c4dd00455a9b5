"""Evidence from outside any transcript, stored as events so that it is cited like the rest.

Each record is a session of its own, which `oko sessions show` and `forget` take.
"""

import uuid

from oko.events import Event, EventType, Sender, StoredEvent, stored_text
from oko.evidence import whole
from oko.fields import Record
from oko.subjects import NewSubject
from oko_store.database import Connection, value
from oko_store.judging import judgments, subjects
from oko_store.judging.judgments import NewJudgment
from oko_store.judging.subjects import Subject
from oko_store.scope import RECORD_RUNTIME
from oko_store.sessions import sources

STATEMENT = "statement"


def session_key(name: str) -> str:
    return f"{RECORD_RUNTIME}:{name}"


def add(connection: Connection, name: str, product_id: int, text: str) -> tuple[int, StoredEvent]:
    """Appends the text to a record, unless it is unchanged. Returns the session's id and event."""
    key, text = session_key(name), stored_text(Event(line=1, type=EventType.TOOL_CALL, text=text))
    source_id = sources.claim(connection, "", key, "native")
    query = """
        INSERT INTO sessions AS s (key, runtime, product_id, product_reason, first_at)
        VALUES (%s, %s, %s, 'given with the record', now())
        ON CONFLICT (key) DO UPDATE SET last_at = s.last_at RETURNING id
    """
    session_id = value(connection, query, (key, RECORD_RUNTIME, product_id))
    query = """
        WITH same AS (
            SELECT e.id FROM events e JOIN sessions s ON (s.id, s.events) = (session_id, position)
            WHERE s.id = %(session)s AND e.text = %(text)s
        ), grown AS (
            UPDATE sessions SET events = events + 1, last_at = now(), active_at = now()
            WHERE id = %(session)s AND NOT EXISTS (SELECT FROM same) RETURNING events
        ), added AS (
            INSERT INTO events (session_id, source_id, key, at, position, line, type, sender,
                                sidechain, text)
            SELECT %(session)s, %(source)s, events, now(), events, events, 'user', 'record', false,
                   %(text)s FROM grown RETURNING id)
        SELECT id FROM same UNION ALL SELECT id FROM added
    """
    event_id = value(connection, query, {"session": session_id, "source": source_id, "text": text})
    return session_id, StoredEvent(event_id, EventType.USER, Sender.RECORD, text)


def ask_about(
    connection: Connection,
    question: str,
    name: str,
    product_id: int,
    text: str,
    about: Record,
    also_covers: str = "",
) -> Subject:
    """Makes the record's text a subject, which is pending if that or `also_covers` has changed."""
    session_id, event = add(connection, name, product_id, text)
    new = NewSubject(name, f"{event.id}{also_covers}", about=about | {"event": event.id})
    subjects.refresh(connection, question, session_id, [new])
    subject = subjects.find(connection, question, name, for_update=True)
    assert subject is not None
    return subject


def add_statement(
    connection: Connection, label: str, product_id: int, text: str, by: str
) -> tuple[int, int]:
    """Stores a statement as a judgment that quotes it. Returns the judgment and subject ids."""
    name = f"{label}-{uuid.uuid4().hex[:12]}"
    subject = ask_about(connection, STATEMENT, name, product_id, text, {})
    _, event = add(connection, name, product_id, text)
    judgment_id = judgments.add(connection, subject, NewJudgment(1, label, {}, [whole(event)], by))
    assert judgment_id is not None
    return judgment_id, subject.id
