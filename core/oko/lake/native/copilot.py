"""GitHub Copilot CLI."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import input_text, objects_in, output_text, provenance
from oko.lake.envelopes import split_senders
from oko.lake.records import required_object
from oko.lake.transcript import (
    NativeTranscript,
    answer_event,
    call_event,
    result_event,
    user_events,
)
from oko.settings import Settings
from oko.times import recorded_time

# Copilot has well over a hundred types, and adds to these families with most releases.
_BOOKKEEPING = {
    "assistant",
    "command",
    "external_tool",
    "hook",
    "model",
    "permission",
    "session",
    "skill",
    "subagent",
    "system",
    "tool",
}
_NO_PERSON = "You are running in non-interactive mode"
_NO_PERSON_WITHIN = 300
_EXIT_CODE = re.compile(r"<(?:shellId: [^<>]* completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_SHELLS = ("bash", "powershell")
_ANSWER = re.compile(r"User (?:responded|selected): ?(.+)", re.DOTALL)


class _State(Struct):
    model: str | None = None
    directory: str | None = None
    is_scripted: bool = False
    running: dict[str, str] = {}
    """The tool of each call that has no result yet, by id."""


class CopilotTranscript(NativeTranscript):
    runtime = "copilot"
    patterns = ("*/events.jsonl", "????????-????-????-????-????????????.jsonl")
    state: _State

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.state = _State()
        start = self.header(lambda record: record.get("type") == "session.start")
        context = fields_of(fields_of(start.get("data")).get("context"))
        if repository := name_of(context.get("repository")):
            host = name_of(context.get("repositoryHost")) or "github.com"
            self.remote = f"https://{host}/{repository}"

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        return [settings.folder("COPILOT_HOME", ".copilot") / "session-state"]

    def identify(self) -> str:
        return (
            name_of(self.path.parent.name if self.path.stem == "events" else self.path.stem) or ""
        )

    def can_resume(self) -> bool:
        return True

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind = text_of(record.get("type"))
        if kind.partition(".")[0] not in _BOOKKEEPING and kind not in ("user.message", "abort"):
            self.tally.unknown(record.get("type"))
            return
        data = required_object(record, "data") if "data" in record else {}
        at = recorded_time(record.get("timestamp"))
        base = Event(
            line=line,
            at=at,
            record_id=name_of(record.get("id")),
            sidechain=bool(record.get("agentId") or data.get("parentToolCallId")),
            replay_key=self.replay_key(at),
        )
        if not base.sidechain:
            self._note(kind, data)
        if kind == "user.message":
            yield from self._user(base, data)
        elif kind == "assistant.message":
            self.worked_in(self.state.directory)
            yield from answer_event(base, data.get("content"), self._model(data))
            for request in objects_in(data.get("toolRequests")):
                yield from self._call(base, request, request.get("name"), self._model(data))
        elif kind == "tool.execution_start":
            yield from self._call(base, data, data.get("toolName"), self._model(data))
        elif kind == "tool.execution_complete":
            yield from self._result(base, data)
        elif kind == "tool.user_requested":
            self.state.running[name_of(data.get("toolCallId")) or ""] = ""
            yield replace(base, sender=Sender.GESTURE, text=input_text(data.get("arguments")))
        elif kind == "permission.completed":
            result = fields_of(data.get("result"))
            if result.get("kind") == "denied-interactively-by-user":
                yield from self._said(base, text_of(result.get("feedback")))
        elif kind == "abort":
            yield replace(base, sender=Sender.GESTURE, text=text_of(data.get("reason")) or kind)
        elif kind == "session.error":
            yield replace(base, type=EventType.ASSISTANT, text=text_of(data.get("message")))
        elif kind == "system.notification":
            yield replace(base, text=text_of(data.get("content")))

    def _note(self, kind: str, data: Record) -> None:
        state = self.state
        if kind.startswith("session."):
            models = (data.get(key) for key in ("chosenModel", "newModel", "selectedModel"))
            state.model = next(filter(None, map(name_of, models)), state.model)
            if directory := name_of(fields_of(data.get("context", data)).get("cwd")):
                state.directory = directory
                self.worked_in(directory)
        elif kind == "system.message" and "task" not in state.running.values():
            # Only its instructions show `copilot -p`. A subagent's say the same, whoever typed.
            opening = text_of(data.get("content"))[:_NO_PERSON_WITHIN]
            if opening.startswith("You are"):
                state.is_scripted = _NO_PERSON in opening

    def _model(self, data: Record) -> str | None:
        return name_of(data.get("model")) or self.state.model

    def _user(self, base: Event, data: Record) -> Iterator[Event]:
        text, source = text_of(data.get("content")), text_of(data.get("source"))
        if not text.strip():
            return
        if base.sidechain or source.startswith("agent"):
            parts = [(Sender.AGENT, text)]
        elif data.get("isAutopilotContinuation") or source not in ("", "user", "sdk"):
            parts = [(Sender.HARNESS, text)]
        elif data.get("agentMode") == "shell":
            parts = [(Sender.GESTURE, text)]
        else:
            parts = split_senders([text], typed=source == "user")
        extra = provenance(data, origin="source", delivery="delivery")
        scripted = self.state.is_scripted or source == "sdk"
        yield from user_events(replace(base, extra=extra, scripted=scripted), parts)

    def _call(self, base: Event, data: Record, tool: object, model: str | None) -> Iterator[Event]:
        """A call is written when it is asked for, and again when it starts."""
        call_id = name_of(data.get("toolCallId")) or ""
        if call_id not in self.state.running:
            self.state.running[call_id] = name_of(tool) or ""
            yield call_event(base, tool, call_id, data.get("arguments"), model)

    def _result(self, base: Event, data: Record) -> Iterator[Event]:
        call_id = name_of(data.get("toolCallId")) or ""
        tool, error = self.state.running.pop(call_id, ""), data.get("error")
        text = output_text(fields_of(data.get("result")).get("content"))
        text = text or text_of(fields_of(error).get("message", error))
        if data.get("isUserRequested"):
            yield replace(base, text=text)
            return
        code = fields_of(data.get("shellExecution")).get("exitCode")
        if tool.endswith(_SHELLS) and (footer := _EXIT_CODE.search(text[-200:])):
            code = int(footer[1])
        yield result_event(base, call_id, text, data.get("success") is False or bool(code))
        if tool == "ask_user" and (answer := _ANSWER.match(text)):
            yield from self._said(base, answer[1])

    def _said(self, base: Event, words: str) -> Iterator[Event]:
        if words := words.strip():
            yield replace(base, sender=Sender.OPERATOR, text=words, scripted=self.state.is_scripted)
