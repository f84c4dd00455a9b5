"""History that a Codex session did not make: copied from its parent, or from another program."""

import re
from datetime import datetime, timedelta
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.records import read_sidecar

# A fork's copied history is written in one burst, so a pause this long ends it.
COPY_PAUSE = timedelta(seconds=1)
IMPORTED_TURN = "external-import-turn"

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")


class CopiedHistory(Struct):
    """Finds where the history that a fork copied from its parent ends."""

    session_id: str
    root: str
    """The earliest session known to share this history."""
    is_copying: bool
    is_over: bool
    in_copied_turn: bool = False
    latest: datetime | None = None

    def includes(self, at: datetime | None, kind: str, payload: Record) -> bool:
        """Whether this record, given in file order, is part of the copy."""
        if self.is_over:
            return False
        if self.is_copying and kind == "session_meta" and payload.get("id") != self.session_id:
            self.root = name_of(payload.get("forked_from_id") or payload.get("id")) or self.root
        turn_id = text_of(payload.get("turn_id"))
        if _TIME_ORDERED_ID.fullmatch(turn_id) and _TIME_ORDERED_ID.fullmatch(self.session_id):
            # Turn ids survive the copy and sort by the millisecond they were made in.
            self.is_copying = turn_id[:13] < self.session_id[:13]
            self.is_over = not self.is_copying
            self.in_copied_turn = payload.get("type") not in ("task_complete", "turn_aborted")
        elif at and self.latest and at - self.latest >= COPY_PAUSE and not self.in_copied_turn:
            self.is_copying = False
        # A copy that keeps its own times is older than the fork's first line.
        self.latest = max(at, self.latest) if at and self.latest else at or self.latest
        return self.is_copying


def imported_from(rollout: Path, *thread_ids: str) -> str | None:
    """The key of the session that one of these threads was imported from, by Codex's own list."""
    folders = (f for f in rollout.parents if f.name in ("sessions", "archived_sessions"))
    if not (folder := next(folders, None)):
        return None
    records = read_sidecar(folder.with_name("external_agent_session_imports.json")).get("records")
    for record in map(fields_of, records if isinstance(records, list) else ()):
        source = name_of(record.get("source_path"))
        if source and record.get("imported_thread_id") in thread_ids:
            path = PureWindowsPath(source)  # it takes either kind of slash
            return f"{'cursor' if 'agent-transcripts' in path.parts else 'claude'}:{path.stem}"
    return None
