"""A session that the Lake holds but has not exported, read through `transcript-lake show`."""

import json
from collections.abc import Iterator
from pathlib import Path

from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.command import PROGRAM, UPGRADE, LakeCommand, LakeRefusal
from oko.lake.exports import LakeExport
from oko.masking import mask
from oko.refusals import Refusal
from oko.text import one_line, storable


class ArchivedSession(LakeExport):
    """A session's user rows from the Lake. An event's line is its index in the Lake's answer."""

    def __init__(self, session_id: str, shown: Record) -> None:
        self._id, self._shown = session_id, shown
        super().__init__(archive_path(session_id))
        self.runtime = name_of(shown.get("runtime")) or "unknown"

    def identify(self) -> str:
        return self._id

    def is_spare_copy(self) -> bool:
        return True

    def records(self) -> Iterator[tuple[int, Record]]:
        first_said_in: dict[str, str] = {}
        for number, event in enumerate(self._shown["events"], 1):
            file = text_of(event["extra"].get("source_stem_hash"))
            # A Codex fork's replay of these words is filed here too, under a later time.
            is_replay = first_said_in.setdefault(text_of(event.get("text")), file) != file
            if not (is_replay and self.runtime == "codex"):
                yield number, {"project": self._shown.get("project"), **event}


def archive_path(session_id: str) -> Path:
    return Path(f"{PROGRAM} show {session_id}")


def read_archived(lake: LakeCommand, session_id: str) -> ArchivedSession | None:
    """Reads a session's user rows from the Lake. None if the Lake does not know the session."""
    if not session_id or session_id.startswith("-"):  # it would be taken for a flag
        return None
    arguments = (session_id, "--include", "user")
    try:
        shown = fields_of(lake.ask("show", *arguments))
        if _is_cut(shown):
            shown = fields_of(lake.ask("show", *arguments, "--limit", str(shown["matched"])))
    except LakeRefusal as refusal:
        if "unknown session" in refusal.said:
            return None
        raise
    if not isinstance(shown.get("events"), list) or _is_cut(shown):
        raise Refusal(f"Transcript Lake did not show all events of session {session_id}; {UPGRADE}")
    for event in map(fields_of, shown["events"]):
        if not isinstance(event.get("extra"), dict):
            observed = json.dumps(event["extra"]) if "extra" in event else "missing"
            raise Refusal(
                f"Transcript Lake showed an event of session {session_id} at "
                f"{name_of(event.get('ts'))} whose `extra` is not an object (observed: "
                f"{mask(storable(one_line(observed, 200)))}), so its sender is unknown; {UPGRADE}"
            )
    return ArchivedSession(session_id, shown)


def _is_cut(shown: Record) -> bool:
    matched, rendered = shown.get("matched"), shown.get("rendered")
    return isinstance(matched, int) and isinstance(rendered, int) and rendered < matched
