"""Keeping each verdict's subject in step with its evidence. New evidence makes it pending."""

from collections import defaultdict

from oko.ledger import verdict_subjects
from oko_store.database import Connection
from oko_store.judging import subjects
from oko_store.sessions import turns
from oko_store.tasks import ledger

VERDICT = "verdict"


def refresh_verdicts(connection: Connection, session_id: int) -> None:
    """Refreshes the subject of every task that rests on this session. Hold `Lock.MESSAGES`."""
    for home in ledger.dependent_sessions(connection, session_id):
        links = ledger.links_to_tasks_of(connection, home)
        sessions = {home, *(session for _, _, session in links)}
        entries = {session: ledger.entries(connection, session) for session in sessions}
        by_id = {entry.message_id: entry for own in entries.values() for entry in own}
        linked = defaultdict(list)
        for request, message_id, _ in links:
            linked[request].append(by_id[message_id])
        work = {t.message_id: t.after for s in sessions for t in turns.of_session(connection, s)}
        one_offs = ledger.one_offs_by_message(connection, home)
        new_subjects = verdict_subjects(entries[home], linked, work, one_offs)
        subjects.refresh(connection, VERDICT, home, [*new_subjects])
