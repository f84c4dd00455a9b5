"""The ledger's rules: which messages open a task, and which task carries each of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Entry:
    """An operator message, as the ledger sees it."""

    message_id: str
    session_key: str
    ordinal: int
    at: datetime | None
    kind: str | None
    """None while it is unread."""
    is_held: bool = False
    """Its task was marked, claimed or linked to, so it outlives a change of reading."""
    is_linked: bool = False
    is_read_by_hand: bool = False
    is_request: bool = False
    """A review found that it asks for something."""
    continues: str | None = None
    """The task that a review found it to be about, or that the operator linked it to instead."""

    @property
    def has_task(self) -> bool:
        return self.kind == "task" or self.is_held or (self.is_request and not self.is_read_by_hand)

    @property
    def opens_task(self) -> bool:
        """Whether it has a task that is not folded into another."""
        is_its_own = self.is_held or self.is_read_by_hand or self.is_request
        return self.has_task and (is_its_own or not self.continues)


def task_id(key: str) -> str:
    return f"task-{key}"


def task_key(message_id: str, number: int) -> str:
    """Names a message's request, counting from 1."""
    return message_id if number == 1 else f"{message_id}-{number}"


def tasks_by_message(session: Sequence[Entry]) -> dict[str, str]:
    """Maps each read or reviewed message to the task that carries it. Any before the first task
    are left out."""
    carried: dict[str, str] = {}
    leads_to: dict[str, str | None] = {}
    current = None
    for entry in session:
        own = task_id(entry.message_id)
        if entry.opens_task:
            current = own
        elif entry.continues:
            current = leads_to.get(entry.continues, entry.continues) or current
        leads_to[own] = current
        if current and (entry.kind or entry.is_request or entry.continues):
            carried[entry.message_id] = current
    return carried
