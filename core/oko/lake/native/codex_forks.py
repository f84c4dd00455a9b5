"""Finding where the history that a Codex fork copied from its parent ends."""

import re
from datetime import datetime, timedelta

from oko.fields import Record, name_of, text_of

# The copy is written in one burst, and nobody answers a new screen this quickly.
COPY_PAUSE = timedelta(seconds=1)

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")


class CopiedHistory:
    def __init__(self, session_id: str, header: Record) -> None:
        parent = name_of(header.get("forked_from_id"))
        self.root = parent or session_id
        """The earliest session known to share this history."""
        self._session_id = session_id
        self._copying = parent is not None
        self._last_at: datetime | None = None

    def includes(self, at: datetime | None, kind: str, payload: Record) -> bool:
        """Whether this record, given in file order, is part of the copy."""
        if not self._copying:
            return False
        if kind == "session_meta" and payload.get("id") != self._session_id:
            self.root = name_of(payload.get("forked_from_id") or payload.get("id")) or self.root
        turn_id = text_of(payload.get("turn_id"))
        if _TIME_ORDERED_ID.fullmatch(turn_id) and _TIME_ORDERED_ID.fullmatch(self._session_id):
            # Turn ids survive the copy and sort by the millisecond they were made in.
            self._copying = turn_id[:13] < self._session_id[:13]
        elif at and self._last_at and at - self._last_at >= COPY_PAUSE:
            self._copying = False
        self._last_at = at or self._last_at
        return self._copying
