"""Transcript Lake's `exports/oko`: one conversation to a file, from any runtime."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from oko.events import Event, EventType, Sender
from oko.fields import Record, name_of, text_of
from oko.lake.content import provenance
from oko.lake.envelopes import typed_request
from oko.lake.export_forks import CodexForks
from oko.lake.export_order import call_id_of, in_source_order
from oko.lake.export_senders import user_parts, words_in_result
from oko.lake.native.claude import HARNESS_MODEL
from oko.lake.native.codex import command_outcome
from oko.lake.native.droid import has_failed
from oko.lake.records import MalformedRecord, required_object
from oko.lake.transcript import Transcript, answer_event, call_event, result_event, user_events
from oko.refusals import Refusal
from oko.times import recorded_time

SCHEMA = "oko-import-v1"

_ECHO = timedelta(milliseconds=50)
_NOT_KEPT = {"thinking", "meta", "hook_decision"}
_SENDER_FIELDS = {
    name: name
    for name in (
        "attribution",
        "origin",
        "parent_session",
        "prompt_source",
        "sender_session",
        "source_stem_hash",
        "steering",
        "synthetic",
        "visibility",
    )
}


class LakeExport(Transcript):
    def __init__(self, path: Path) -> None:
        self.runtime = name_of(path.parent.name.removeprefix("runtime=")) or "unknown"
        self._forks = CodexForks(path)
        self._questions: set[str] = set()
        self._said: Counter[tuple[str, str]] = Counter()
        self._last_prompt: tuple[str, str, datetime | None] = ("", "", None)
        self._last_reason = ""
        super().__init__(path)

    def identify(self) -> str:
        row = self.header(lambda row: name_of(row.get("session_id")))
        if (schema := row.get("lake_schema", SCHEMA)) != SCHEMA:
            raise Refusal(
                f"its rows follow {name_of(schema)} and this Oko reads {SCHEMA}; upgrade Oko"
            )
        return name_of(row.get("session_id")) or name_of(self.path.stem) or ""

    def records(self) -> Iterable[tuple[int, Record]]:
        return in_source_order(super().records())

    def read(self, line: int, row: Record) -> Iterator[Event]:
        kind, extra = text_of(row.get("event_type")), required_object(row, "extra")
        if not isinstance(row.get("text"), str | None):
            raise MalformedRecord("the row's `text` is not a string")
        self.worked_in(row.get("project"))
        text, file = text_of(row.get("text")), text_of(extra.get("source_stem_hash"))
        # Zed dates every row by its thread's last update, which moves as the thread grows.
        at = None if self.runtime == "zed" else recorded_time(row.get("ts"))
        fork = None
        if self.runtime == "codex":
            prompt = typed_request(text) if kind == "user" else None
            if prompt is not None and not self._count_prompt(file, prompt, at):
                return
            fork = self._forks.role_of(at, extra, prompt)
        if kind in _NOT_KEPT or fork == "copy":
            return
        if fork and f"codex:{self._forks.session_of(file)}" in self.forgotten:
            return
        base = Event(
            line=line,
            at=at,
            # The row's uuid is no use here: it changes whenever the Lake is upgraded.
            record_id=name_of(extra.get("eventId")) or ("row" if at else None),
            sidechain=extra.get("sidechain") is True or fork == "subagent",
            replay_key=self.replay_key(at),
            copied=self._copied(at, extra),
        )
        model = name_of(row.get("model"))
        if kind == "user":
            if self.runtime == "codex":
                # As the built-in reader keys it, which files a fork's turns under the fork's id.
                base.replay_key = f"{self.session_id} {self._said[file, typed_request(text)]}"
                base.copied = fork == "fork"
            base.extra = provenance(extra, **_SENDER_FIELDS)
            yield from user_events(base, user_parts(self.runtime, text, extra, base.sidechain))
        elif kind == "assistant" and model == HARNESS_MODEL:
            yield replace(base, type=EventType.ASSISTANT, text=text)
        elif kind == "assistant":
            yield from answer_event(base, text, model)
        elif kind == "tool_call":
            self._last_reason = ""
            if row.get("tool_name") == "AskUserQuestion":
                self._questions.add(call_id_of(row) or "")
            yield call_event(base, row.get("tool_name"), call_id_of(row), text, model)
        elif kind == "tool_result":
            yield from self._result(base, row)
        else:
            self.tally.unknown(row.get("event_type"))

    def _count_prompt(self, file: str, prompt: str, at: datetime | None) -> bool:
        """False for a Codex prompt's second row, where its file held it in two forms."""
        last, self._last_prompt = self._last_prompt, (file, prompt, at)
        if last[:2] == (file, prompt) and at and last[2] and at - last[2] < _ECHO:
            return False
        self._said[file, prompt] += 1
        return True

    def _copied(self, at: datetime | None, extra: Record) -> bool | None:
        """A continued conversation repeats its parent's rows with their times and text."""
        if extra.get("parent_session"):
            return True
        # These runtimes copy history without the Lake marking it. Equal words in the same
        # millisecond show a copy; in the same second they may be a coincidence.
        return None if self.runtime in ("claude", "omp", "pi") and at and at.microsecond else False

    def _result(self, base: Event, row: Record) -> Iterator[Event]:
        text, call_id = text_of(row.get("text")), call_id_of(row)
        failed: bool | None = row["extra"].get("is_error") is True
        if self.runtime == "codex":
            text, failed = command_outcome(text)
        elif self.runtime == "droid":
            failed = has_failed(text)
        yield result_event(base, call_id, text, failed)
        words = words_in_result(text, bool(failed), call_id in self._questions)
        if words and words != self._last_reason:  # rejecting parallel calls repeats the reason
            self._last_reason = words
            yield replace(base, sender=Sender.OPERATOR, text=words)
