"""What a list or a pass should cover, as a person gives it."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class Filters:
    session: str | None = None
    product: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    """This and the rest narrow lists only."""
    runtime: str | None = None
    model: str | None = None
    offset: int = 0


@dataclass(frozen=True)
class MessageName:
    """An id or a prefix of one; or a session, with an ordinal."""

    name: str
    ordinal: int | None = None
