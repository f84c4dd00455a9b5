"""The ledger's rules: which task carries a message, and what a task's verdict rests on."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from oko.subjects import NewSubject

VERDICT_VERSION = 1

_LATER_MESSAGES = 2
_UNREAD = "a later message, which may open another task, is unread; `oko tasks read` reads it"


@dataclass(frozen=True)
class Entry:
    """An operator message, as the ledger sees it."""

    message_id: str
    session_key: str
    ordinal: int
    at: datetime | None
    kind: str | None
    """None while it is unread."""
    has_task: bool
    """A stored task opens with it."""
    is_held: bool
    """That task was marked, claimed or linked to, so it outlives a change of reading."""
    is_marked: bool
    is_linked: bool
    has_failed: bool = False
    """The judge could not read it. Its task is judged all the same, with it among the work."""

    @property
    def opens_task(self) -> bool:
        return self.kind == "task" or self.is_held

    def follows(self, other: "Entry") -> bool:
        if self.session_key == other.session_key:
            return self.ordinal > other.ordinal
        return bool(self.at and other.at and self.at >= other.at)


def task_id(message_id: str) -> str:
    return f"task-{message_id}"


def requests_by_message(session: Sequence[Entry]) -> dict[str, str]:
    """Maps each read message to the request in progress. Any before the first are left out."""
    carried, request = {}, None
    for entry in session:
        request = entry.message_id if entry.opens_task else request
        if request and entry.kind:
            carried[entry.message_id] = request
    return carried


def verdict_subjects(
    session: Sequence[Entry],
    linked: Mapping[str, list[Entry]],
    work: Mapping[str, str],
    one_offs: Mapping[str, list[tuple[int, str]]],
) -> Iterator[NewSubject]:
    """Yields, for each task of the session, what its verdict is to be asked about.

    `linked` is by request; `work` (a digest) and `one_offs` are by the message they follow.
    """
    starts = [number for number, entry in enumerate(session) if entry.has_task]
    for start, end in zip(starts, [*starts[1:], len(session)], strict=False):
        own, request = session[start:end], session[start]
        links = [
            e for e in linked.get(request.message_id, []) if e.follows(request) and e not in own
        ]
        later = [e for e in session[end : end + _LATER_MESSAGES] if e not in links]
        about = {
            "last": own[-1].message_id,
            "later": [entry.message_id for entry in later],
            "linked": [entry.message_id for entry in links],
            "corrections": [e.message_id for e in (*own[1:], *links) if e.kind == "correction"],
            "oneOffs": [found for entry in own for found in one_offs.get(entry.message_id, [])],
        }
        turns = [(entry.message_id, work.get(entry.message_id)) for entry in (*own, *links)]
        has_unread = any(entry.kind is None and not entry.has_failed for entry in own)
        yield NewSubject(
            key=request.message_id,
            fingerprint=hashlib.sha256(repr((VERDICT_VERSION, about, turns)).encode()).hexdigest(),
            message_id=request.message_id,
            about=about,
            is_open=end == len(session),
            waits_for=_UNREAD if has_unread else None,
            retired=request.is_marked,
        )
