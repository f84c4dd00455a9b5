"""Turns that one program imported from another's session, and where each of them counts.

An import keeps neither ids nor times, so its turns are matched to the original's by their text and
order. While Oko has the original, or has forgotten it, only the original says what was typed.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from oko.events import IMPORTED_KEY
from oko_store.database import Connection, column, rows, value

_IS_IMPORTED = f"e.sender = 'operator' AND e.extra ? '{IMPORTED_KEY}'"
_ORIGINAL = f"e.extra ->> '{IMPORTED_KEY}'"


@dataclass(frozen=True)
class Turn:
    event_id: int
    session_id: int
    is_original: bool
    words: str
    """A hash of the text, and which of the session's turns with that text this is."""
    message_id: str | None


@dataclass
class Settlement:
    has_imports: bool
    """The session imported turns, or another imported its own."""
    moves: list[tuple[Turn, int]] = field(default_factory=list)
    """Imported turns, each with the event of this session that is to take its message."""
    withheld: list[int] = field(default_factory=list)
    """Events that are to get no message."""
    surplus: list[str] = field(default_factory=list)


def settle(connection: Connection, session_id: int) -> Settlement:
    """Works out what follows from reading this session, as an import or as an original."""
    originals = f"""
        SELECT DISTINCT {_ORIGINAL} FROM current_events e
        WHERE {_IS_IMPORTED} AND (e.session_id = %(id)s
            OR {_ORIGINAL} = (SELECT key FROM sessions WHERE id = %(id)s))
    """
    was_read = """
        SELECT EXISTS (SELECT FROM sessions WHERE key = %(key)s)
            OR EXISTS (SELECT FROM forgotten_sessions WHERE key = %(key)s)
    """
    keys = column(connection, originals, {"id": session_id})
    settled = Settlement(has_imports=bool(keys))
    for key in keys:
        has_original = value(connection, was_read, {"key": key})
        for turns in _same_turns(connection, key):
            first, imports = turns[0], [turn for turn in turns if not turn.is_original]
            holders = [turn for turn in imports if turn.message_id]
            if first.is_original and first.session_id == session_id and not first.message_id:
                settled.moves += [(holder, first.event_id) for holder in holders[:1]]
            if has_original or holders:
                settled.withheld += [turn.event_id for turn in imports]
            spare = holders if has_original else holders[1:]
            settled.surplus += [turn.message_id for turn in spare if turn.message_id]
    return settled


def _same_turns(connection: Connection, original_key: str) -> list[list[Turn]]:
    """Each turn as the original and its imports have it, the original first."""
    query = f"""
        WITH found AS (
            SELECT e.*, true AS is_original
            FROM current_events e JOIN sessions s ON s.id = e.session_id
            WHERE s.key = %(key)s AND e.sender = 'operator'
            UNION ALL
            SELECT e.*, false FROM current_events e WHERE {_IS_IMPORTED} AND {_ORIGINAL} = %(key)s)
        SELECT e.id AS event_id, e.session_id, e.is_original, m.id AS message_id,
               md5(e.text) || row_number() OVER (PARTITION BY e.session_id, md5(e.text)
                                                 ORDER BY e.position) AS words
        FROM found e LEFT JOIN messages m ON m.event_id = e.id
        ORDER BY e.is_original DESC, e.at, e.id
    """
    by_words = defaultdict(list)
    for turn in rows(connection, Turn, query, {"key": original_key}):
        by_words[turn.words].append(turn)
    return list(by_words.values())
