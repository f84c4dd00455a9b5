"""What a question is to be asked about."""

from dataclasses import dataclass

from oko.fields import Record


@dataclass(frozen=True)
class Turn:
    """An operator message, with digests of the agent's work on each side of it."""

    message_id: str
    before: str
    after: str
    is_last: bool


@dataclass(frozen=True)
class NewSubject:
    key: str
    fingerprint: str
    """Changes exactly when its own events do."""
    message_id: str | None = None
    about: Record | None = None
    """What its context is loaded from, where that is more than its message."""
    is_open: bool = False
    """The agent may still be working on it."""
    waits_for: str | None = None
    retired: bool = False
