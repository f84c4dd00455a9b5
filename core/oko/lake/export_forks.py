"""Codex forks in a Lake export.

A fork's file repeats its parent's header, so the Lake files all its rows under the parent's id.
Only `source_stem_hash` tells them apart, and only the fork's own header, alone in another export,
says whether a person or an agent drove it.
"""

import re
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Literal

from oko.fields import Record, fields_of, text_of
from oko.lake.native.codex_forks import COPY_PAUSE
from oko.lake.records import Tally, read_records

ForkRole = Literal["copy", "fork", "subagent"]

_HEADER_ONLY_BYTES = 4096
# From this release on every header has a `source`, and the Lake drops only a subagent's.
_SOURCE_SINCE = (0, 66)


class CodexForks:
    def __init__(self, export: Path) -> None:
        self._folder = export.parent
        self._own_file: str | None = None
        self._is_subagent = False
        self._copying_at: dict[str, datetime | None] = {}
        self._past_copy: set[str] = set()
        self._first_said: dict[int, str] = {}

    def role_of(self, at: datetime | None, extra: Record, prompt: str | None) -> ForkRole | None:
        """What this row is, given in export order; None for ordinary conversation."""
        file = text_of(extra.get("source_stem_hash"))
        is_new = prompt is not None and self._first_said.setdefault(hash(prompt), file) == file
        is_header = extra.get("kind") == "session_meta"
        if self._own_file is None:
            self._own_file = file
            self._is_subagent = is_header and _is_subagent(extra)
        if is_header and file != self._own_file:
            self._copying_at.setdefault(file, at)
        if file not in self._copying_at:
            return "subagent" if self._is_subagent else None
        if file not in self._past_copy:
            last_at, self._copying_at[file] = self._copying_at[file], at
            if not is_new and not (at and last_at and at - last_at >= COPY_PAUSE):
                return "copy"
            self._past_copy.add(file)
        header = self._headers.get(file)
        return "fork" if header and not _is_subagent(header["extra"]) else "subagent"

    def session_of(self, file: str) -> str:
        """The id that a fork's file has on its own."""
        return text_of(self._headers.get(file, {}).get("session_id"))

    @cached_property
    def _headers(self) -> dict[str, Record]:
        headers = {}
        for path in self._folder.glob("*.jsonl"):
            with suppress(OSError):  # an unreadable export is reported by its own job
                if path.stat().st_size <= _HEADER_ONLY_BYTES:
                    # Any later header is a parent's, repeated by a fork.
                    for _, row in list(read_records(path, Tally()))[:1]:
                        if (extra := fields_of(row.get("extra"))).get("kind") == "session_meta":
                            headers[text_of(extra.get("source_stem_hash"))] = row
        return headers


def _is_subagent(header: Record) -> bool:
    version = re.match(r"(\d{1,4})\.(\d{1,4})", text_of(header.get("cli_version")))
    if "source" in header or not version:
        return header.get("source") in ("subagent", "mcp")
    return (int(version[1]), int(version[2])) >= _SOURCE_SINCE
