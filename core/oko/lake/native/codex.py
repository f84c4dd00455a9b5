"""Codex CLI, in its legacy, wrapped and paginated generations."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from oko.events import IMPORTED_KEY, REPORT_KEY, Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import blocks_of, output_text
from oko.lake.envelopes import split_senders
from oko.lake.native.codex_calls import Calls, CallState
from oko.lake.native.codex_copies import COPY_PAUSE, IMPORTED_TURN, CopiedHistory, imported_from
from oko.lake.native.codex_outputs import command_outcome
from oko.lake.native.codex_prompts import question_answers, typed_request, typed_texts
from oko.lake.native.codex_turns import Prompts, TurnState
from oko.lake.records import required_object
from oko.lake.timeline import digest
from oko.lake.transcript import NativeTranscript, Progress, answer_event, call_event, user_events
from oko.settings import Settings
from oko.times import recorded_time

__all__ = ["COPY_PAUSE", "CodexTranscript", "command_outcome"]

_BOOKKEEPING = {
    "additional_tools",
    "compacted",
    "compaction",
    "ghost_snapshot",
    "inter_agent_communication_metadata",
    "reasoning",
    "state",
    "token_usage_record",
    "world_state",
}
# Most of a file's records are these, so they are dropped before their time is parsed.
_UNREAD = {"token_count", "reasoning", "agent_reasoning", "agent_message_delta", *_BOOKKEEPING}
_ID_IN_NAME = re.compile(r"rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-(.+?)\.jsonl")
_LEGACY_CWD = re.compile(r"<environment_context>\s*<cwd>([^<]*)</cwd>")
_PROGRAM = re.compile(r"codex[_-]exec|(?:^|[_ -])sdk(?:$|[_ -])", re.IGNORECASE)
_CIPHERTEXT = re.compile(r"[\w+/=-]{60,}")


class CodexState(Struct):
    history: CopiedHistory
    turn: TurnState
    calls: CallState
    said: dict[int, int] = field(default_factory=dict)
    """How often the operator has said each text, by its digest."""
    model: str | None = None
    questions: list[str] = field(default_factory=list)
    """The calls that await the operator's answer."""


class CodexTranscript(NativeTranscript):
    runtime = "codex"
    patterns = ("*.jsonl", "*.jsonl.zst")
    state: CodexState

    def __init__(self, path: Path) -> None:
        self._header: Record = {}
        super().__init__(path)
        header = self._header
        source, parent = header.get("source"), name_of(header.get("forked_from_id"))
        self.is_subagent = (
            bool(fields_of(source).keys() & {"subagent", "internal"})
            or source in ("subagent", "mcp")
            or header.get("thread_source") in ("subagent", "guardian_review")
        )
        self._is_scripted = source == "exec" or bool(
            _PROGRAM.search(text_of(header.get("originator")))
        )
        self.remote = name_of(fields_of(header.get("git")).get("repository_url"))
        self.state = CodexState(
            CopiedHistory(self.session_id, parent or self.session_id, bool(parent), not parent),
            TurnState(may_inherit_goal=bool(parent)),
            CallState(is_paginated=header.get("history_mode") == "paginated"),
        )
        self._prompts, self._calls = Prompts(self.state.turn), Calls(self.state.calls)

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        home = settings.folder("CODEX_HOME", ".codex")
        return [home / "sessions", home / "archived_sessions"]

    def identify(self) -> str:
        header = self.header(lambda r: r.get("type") == "session_meta" or _is_legacy_header(r))
        self._header = fields_of(header.get("payload", header))
        in_name = _ID_IN_NAME.match(self.path.name)
        fallback = in_name[1] if in_name else self.path.name.partition(".jsonl")[0]
        return name_of(self._header.get("id")) or name_of(fallback) or ""

    def can_resume(self) -> bool:
        return not (self._prompts.holds_events() or self._calls.holds_events())

    def resume(self, progress: Progress) -> None:
        super().resume(progress)
        self._prompts, self._calls = Prompts(self.state.turn), Calls(self.state.calls)

    def read(self, line: int, record: Record) -> Iterable[Event]:
        kind = text_of(record.get("type") or record.get("record_type"))
        payload, history = fields_of(record.get("payload")), self.state.history
        if history.is_over and (kind in _BOOKKEEPING or text_of(payload.get("type")) in _UNREAD):
            return ()
        at = recorded_time(record.get("timestamp"))
        copied = history.includes(at, kind, payload)
        # A copy is stamped with the time of the fork, which is not when it was said.
        base = Event(line=line, at=None if copied else at, copied=copied)
        return self._credited(self._record(base, kind, record))

    def finish(self) -> Iterable[Event]:
        return self._credited([*self._calls.release(), *self._prompts.finish(self.tally)])

    def _credited(self, events: Iterable[Event]) -> Iterator[Event]:
        """Applies what the kind of session says about its events."""
        for event in events:
            if self.is_subagent and event.copied:
                continue
            if event.sender is Sender.OPERATOR and self.is_subagent:
                event.sender, event.extra = Sender.AGENT, {"source": "subagent"}
            elif event.sender is Sender.OPERATOR:
                said, words = self.state.said, digest(event.text)
                said[words] = said.get(words, 0) + 1
                event.replay_key = f"{self.state.history.root} {said[words]}"
                event.scripted = self._is_scripted
                if self.state.turn.is_imported:
                    event.extra = event.extra | {IMPORTED_KEY: self._original}
            event.copied = event.copied or self.state.turn.is_imported
            yield event

    @cached_property
    def _original(self) -> str:
        root = self.state.history.root
        return imported_from(self.path, self.session_id, root) or f"unlisted:{root}"

    def _record(self, base: Event, kind: str, record: Record) -> Iterable[Event]:
        if kind == "response_item":
            return self._item(base, required_object(record, "payload"), wrapped=True)
        if kind == "event_msg":
            return self._screen_event(base, required_object(record, "payload"))
        if kind in ("session_meta", "turn_context"):
            self._context(base, required_object(record, "payload"))
        elif not _is_legacy_header(record) and kind not in _BOOKKEEPING:
            return self._item(base, record, wrapped=False)
        return ()

    def _context(self, base: Event, payload: Record) -> None:
        state = self.state
        self.worked_in(payload.get("cwd"))
        if directory := text_of(payload.get("cwd")):
            state.calls.directory = digest(directory)
        state.model = name_of(payload.get("model")) or state.model
        state.turn.has_plan |= fields_of(payload.get("collaboration_mode")).get("mode") == "plan"
        state.turn.may_inherit_goal |= base.line == 0  # only the file's end is being read

    def _screen_event(self, base: Event, payload: Record) -> Iterator[Event]:
        kind = payload.get("type")
        if kind == "item_completed":
            yield from self._screen_item(base, fields_of(payload.get("item")))
        elif kind == "user_message":
            yield from self._calls.release()
            yield from self._prompts.shown(base, text_of(payload.get("message")))
        elif kind in ("task_started", "turn_started"):
            is_imported = text_of(payload.get("turn_id")).startswith(IMPORTED_TURN)
            if is_imported != self.state.turn.is_imported:
                yield from self._prompts.flush()
                self.state.turn.is_imported, self.state.turn.has_twins = is_imported, None
            self.state.turn.is_working = False
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            yield from self._calls.release()
            yield from self._prompts.turn_ended()
            if self.state.turn.is_imported:
                self.state.turn.is_imported, self.state.turn.has_twins = False, None
        elif kind == "thread_goal_updated":
            yield from self._prompts.goal(base, fields_of(payload.get("goal")))
        elif kind in ("entered_review_mode", "exited_review_mode"):
            yield from self._prompts.review(kind == "entered_review_mode")
        elif kind == "exec_command_end" and isinstance(payload.get("exit_code"), int):
            self._calls.ended(payload.get("call_id"), payload["exit_code"] != 0)
        elif kind == "patch_apply_end" and payload.get("success") is False:
            self._calls.ended(payload.get("call_id"), True)

    def _screen_item(self, base: Event, item: Record) -> Iterator[Event]:
        kind = item.get("type")
        if kind == "UserMessage":
            yield from self._calls.release()
            yield from self._prompts.shown(base, "\n".join(typed_texts(item)))
        elif kind in ("CommandExecution", "FileChange"):
            if item.get("source") != "user_shell":  # a shell escape has a record of its own
                yield from self._calls.item(base, item, self.state.model)
        elif kind in ("EnteredReviewMode", "ExitedReviewMode"):
            yield from self._prompts.review(kind == "EnteredReviewMode")
        elif kind == "Plan":
            self.state.turn.has_plan = True
        elif item.get("status") == "failed":
            self._calls.ended(item.get("id"), True)

    def _item(self, base: Event, item: Record, wrapped: bool) -> Iterator[Event]:
        kind = text_of(item.get("type"))
        if kind == "message" and item.get("role") == "user":
            yield from self._calls.release()
            yield from self._prompts.sent(base, item) if wrapped else self._legacy_user(base, item)
        elif kind == "message" and item.get("role") == "assistant":
            yield from self._calls.release()
            yield from self._prompts.agent_acted()
            text = output_text(item.get("content"))
            self.state.turn.has_plan |= "<proposed_plan>" in text
            yield from answer_event(base, text, self.state.model)
        elif kind.endswith("_call"):
            yield from self._prompts.agent_acted()
            yield from self._call(base, item.get("name", kind.removesuffix("_call")), item)
        elif kind.endswith("_output"):
            yield from self._prompts.agent_acted()
            yield from self._output(base, item)
        elif kind in ("agent_message", "inter_agent_communication"):
            yield from self._calls.release()
            yield from self._prompts.flush()
            yield _between_agents(base, fields_of(item.get("payload")) or item)
        elif kind != "message" and kind not in _BOOKKEEPING:
            self.tally.unknown(item.get("type"))

    def _call(self, base: Event, name: object, item: Record) -> Iterator[Event]:
        arguments = item.get("arguments", item.get("input", item.get("action")))
        call = call_event(base, name, item.get("call_id"), arguments, self.state.model)
        script = call.text if name == "exec" else ""
        if name == "create_goal" or "tools.create_goal" in script:
            self.state.turn.agent_sets_goal = True
        if call.call_id and (name == "request_user_input" or "tools.request_user_input" in script):
            self.state.questions.append(call.call_id)
        return self._calls.call(call)

    def _output(self, base: Event, item: Record) -> Iterator[Event]:
        call_id, output = name_of(item.get("call_id")), output_text(item.get("output"))
        if call_id is None and output.startswith("<codex_delegation>"):  # no call asked for it
            yield replace(base, sender=Sender.AGENT, text=output)
            return
        yield from self._calls.output(base, call_id, output)
        if call_id in self.state.questions:
            self.state.questions.remove(call_id)
            printed = output.partition("\nOutput:")[2] if output.startswith("Script ") else output
            if words := question_answers(printed.strip()):
                yield replace(base, sender=Sender.OPERATOR, text=words, extra={"answer": True})

    def _legacy_user(self, base: Event, item: Record) -> Iterator[Event]:
        texts = typed_texts(item)
        for text in texts:
            if directory := _LEGACY_CWD.match(text):
                self.worked_in(directory[1])
        parts = split_senders(map(typed_request, texts))
        return user_events(replace(base, extra={"generation": "legacy"}), parts)


def _is_legacy_header(record: Record) -> bool:
    return "type" not in record and "id" in record


def _between_agents(base: Event, item: Record) -> Event:
    """A subagent's task, or its report to the agent above it."""
    texts = []
    for block in blocks_of(item.get("content")):
        sealed = text_of(block.get("encrypted_content"))
        sealed = "[encrypted]" if _CIPHERTEXT.fullmatch(sealed) else sealed
        texts.append((text_of(block.get("text")) or sealed).strip())
    author, recipient = name_of(item.get("author")) or "", name_of(item.get("recipient")) or ""
    extra: dict[str, str | bool] = {"author": author}
    if author.startswith(f"{recipient}/"):
        extra[REPORT_KEY] = True
    text = "\n".join(texts).strip()
    return replace(base, type=EventType.USER, sender=Sender.AGENT, text=text, extra=extra)
