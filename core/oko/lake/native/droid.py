"""Factory Droid."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from oko.events import Event, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import blocks_of, output_text, provenance, texts_of
from oko.lake.envelopes import split_senders
from oko.lake.records import read_sidecar, required_object
from oko.lake.transcript import NativeTranscript, reply_events, result_event, user_events
from oko.settings import Settings
from oko.times import recorded_time

_BOOKKEEPING = {"compaction_state", "session_end", "session_start", "settings", "todo_state"}
_ANSWER = re.compile(r"^\[answer\] (.*?)(?=\n(?:\d+\. )?\[question\]|\Z)", re.MULTILINE | re.DOTALL)


class State(Struct):
    questions: set[str] = field(default_factory=set)
    """The calls that asked the operator something, and have no result yet."""


class DroidTranscript(NativeTranscript):
    runtime = "droid"
    patterns = ("*.jsonl",)
    state: State

    def __init__(self, path: Path) -> None:
        self._header: Record = {}
        super().__init__(path)
        self.state = State()
        settings = read_sidecar(path.with_suffix(".settings.json"))
        self._model, tags = name_of(settings.get("model")), settings.get("tags")
        self._is_scripted = isinstance(tags, list) and any(
            fields_of(tag).get("name") == "exec" for tag in tags
        )
        self.worked_in(self._header.get("cwd"))

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        return [settings.folder("FACTORY_HOME_OVERRIDE", ".") / ".factory" / "sessions"]

    def identify(self) -> str:
        self._header = self.header(lambda record: record.get("type") == "session_start")
        return name_of(self._header.get("id")) or name_of(self.path.stem) or ""

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind = text_of(record.get("type"))
        if kind != "message":
            if kind not in _BOOKKEEPING:
                self.tally.unknown(record.get("type"))
            return
        message = required_object(record, "message")
        base = Event(
            line=line,
            at=recorded_time(record.get("timestamp")),
            record_id=name_of(record.get("id")),
            sidechain=bool(self._header.get("callingSessionId")),
            scripted=self._is_scripted,
        )
        blocks = blocks_of(message.get("content"))
        if message.get("role") == "assistant":
            for event in reply_events(base, blocks, name_of(message.get("modelId")) or self._model):
                if event.tool_name == "AskUser" and event.call_id:
                    self.state.questions.add(event.call_id)
                yield event
        else:
            yield from self._user(base, message, blocks)

    def can_resume(self) -> bool:
        return True

    def _user(self, base: Event, message: Record, blocks: list[Record]) -> Iterator[Event]:
        for block in blocks:
            if block.get("type") == "tool_result":
                text = output_text(block.get("content"))
                failed = block.get("is_error") is True or has_failed(text)
                yield result_event(base, block.get("tool_use_id"), text, failed)
                if (call_id := name_of(block.get("tool_use_id"))) in self.state.questions:
                    self.state.questions.remove(call_id)
                    if words := "\n".join(map(str.strip, _ANSWER.findall(text))).strip():
                        yield replace(base, sender=Sender.OPERATOR, text=words)
        texts = texts_of(block for block in blocks if block.get("type") != "tool_result")
        is_context = (base.record_id or "").startswith("context-") or message.get("role") != "user"
        if is_context or message.get("visibility") not in (None, "both"):
            parts = [(Sender.HARNESS, text) for text in texts]
        elif base.sidechain:
            parts = [(Sender.AGENT, text) for text in texts]
        else:
            parts = split_senders(texts)
        extra = provenance(message, visibility="visibility")
        yield from user_events(replace(base, extra=extra), parts)


def has_failed(result: str) -> bool:
    """Whether a result's text reports an error. Droid often sets no flag."""
    return result.startswith("Error:")
