"""Keeping a session's tasks in step with its readings, its review and the operator's decisions.

Hold `Lock.MESSAGES`.
"""

from collections import defaultdict
from itertools import count

from oko.evidence import same_places
from oko.ledger import task_id, task_key, tasks_by_message
from oko.questions.outcomes import Finding
from oko.questions.verdict import Verdict
from oko_store.database import Connection
from oko_store.judging import judgments, subjects
from oko_store.judging.windows import StoredWindow
from oko_store.tasks import ledger, owners, verdicts


def derive(connection: Connection, session_id: int) -> None:
    """Stores the session's tasks, and which of them carries each message."""
    read, entries = (
        owners.in_session(connection, session_id),
        ledger.entries(connection, session_id),
    )
    # A task that is claimed meanwhile must not be withdrawn as nobody's.
    for changed in ledger.store(connection, session_id, entries, tasks_by_message(entries)):
        if changed in read:
            owners.require_unchanged(connection, read[changed])
    verdicts.refresh(connection, session_id)


def open_requests(
    connection: Connection, window: StoredWindow, requests: list[Finding]
) -> list[tuple[str, Finding]]:
    """Gives each request its task and its messages, in place of the window's earlier answer.

    Returns each one with its task's key.
    """
    ledger.forget_window(connection, window.id)
    keyed = [(found.details["updates"], found) for found in requests if found.details["updates"]]
    by_message = defaultdict(list)
    for found in requests:
        if not found.details["updates"]:
            by_message[found.details["message"]].append(found)
    for message_id, own in by_message.items():
        for key, found in _with_keys(connection, message_id, own):
            ledger.open_task(connection, task_id(key), message_id, window.id)
            keyed.append((key, found))
    for key, found in keyed:
        ledger.continue_task(connection, task_id(key), found.details["continuedBy"], window.id)
    derive(connection, window.session_id)
    return keyed


def _with_keys(
    connection: Connection, message_id: str, requests: list[Finding]
) -> list[tuple[str, Finding]]:
    """Names a message's requests. One that is found again keeps its id, and so its marks."""
    requests = sorted(requests, key=lambda found: found.spans[0].start)
    taken = ledger.opened_by(connection, message_id)
    earlier = {k: s for k, s in ledger.asked_in(connection, message_id).items() if k not in taken}
    kept = same_places(earlier, [found.spans[0] for found in requests])
    # If none is quoted as before, they are taken for the same ones in other words.
    taken += earlier if any(kept) else []
    free = (key for n in count(1) if (key := task_key(message_id, n)) not in taken)
    return [(key or next(free), found) for key, found in zip(kept, requests, strict=True)]


def record_verdicts(
    connection: Connection,
    answer_id: int,
    replaced_id: int | None,
    keyed: list[tuple[str, Finding]],
) -> None:
    """Stores an answer's verdicts, in place of those of the answer that it replaces."""
    changed = verdicts.found_in(connection, replaced_id)
    for key, found in keyed:
        if subject := subjects.find(connection, Verdict.name, key):
            judgments.add_finding(connection, subject.id, answer_id, found, Verdict.version)
            changed.append(subject.id)
    verdicts.choose(connection, changed)
