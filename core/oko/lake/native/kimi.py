"""Kimi Code."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from oko.events import Event, Sender
from oko.fields import Record, decoded_object, fields_of, name_of, text_of
from oko.lake.content import IMAGE, blocks_of, output_text, provenance, texts_of
from oko.lake.envelopes import Part, split_senders, unjoined
from oko.lake.likeness import alike
from oko.lake.records import read_sidecar, required_object
from oko.lake.timeline import digest
from oko.lake.transcript import (
    NativeTranscript,
    Progress,
    answer_event,
    call_event,
    reply_events,
    result_event,
    user_events,
)
from oko.settings import Settings
from oko.times import recorded_time

_BOOKKEEPING = {"metadata", "forked", "turn.ended", "context.apply_compaction", "context.clear"}
_BOOKKEEPING_FAMILIES = {
    "config",
    "full_compaction",
    "goal",
    "llm",
    "permission",
    "plan_mode",
    "plugin",
    "profile",
    "runtime",
    "swarm_mode",
    "token_counting",
    "tools",
    "usage",
}
_STEERING_WITHIN_LINES = 500
_OVERDUE_AT_MOST = 100


class State(Struct):
    model: str | None = None
    questions: set[str] = field(default_factory=set)
    """The calls that asked the operator something, and have no result yet."""
    given_early: int | None = None
    """The digest of the last prompt that was yielded before its second record."""
    overdue: list[int] = field(default_factory=list)
    """The same, for steering messages."""


class KimiTranscript(NativeTranscript):
    runtime = "kimi"
    patterns = ("*/agents/*/wire.jsonl",)
    state: State

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.is_subagent = path.parent.name != "main"
        self.state = State()
        self._prompts = PromptPairs(self.state)
        sidecar = read_sidecar(path.parents[2] / "state.json")
        self._is_fork = bool(sidecar.get("forkedFrom"))
        self.worked_in(sidecar.get("workDir") or sidecar.get("cwd"))

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        return [settings.folder("KIMI_CODE_HOME", ".kimi-code") / "sessions"]

    def identify(self) -> str:
        return name_of(self.path.parents[2].name) or ""

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind, at = text_of(record.get("type")), recorded_time(record.get("time"))
        base = Event(
            line=line,
            at=at,
            sidechain=self.is_subagent,
            # A fork copies the file, times and all.
            replay_key=self.replay_key(at),
            copied=None if self._is_fork else False,
        )
        if kind in ("turn.prompt", "turn.steer"):
            for event in _user(base, record, record.get("input")):
                yield from self._prompts.typed(event, steers=kind == "turn.steer")
        elif kind == "context.append_message":
            yield from self._message(base, required_object(record, "message"))
        elif kind == "context.append_loop_event":
            yield from self._prompts.flush(line)
            yield from self._step(base, required_object(record, "event"))
        elif kind in ("turn.cancel", "context.undo"):  # what was undone was still said
            yield from self._prompts.flush(line)
            yield replace(base, sender=Sender.GESTURE, text=kind)
        else:
            yield from self._bookkeeping(base, kind, record)

    def finish(self) -> Iterable[Event]:
        return self._prompts.waiting

    def can_resume(self) -> bool:
        return not self._prompts.waiting

    def resume(self, progress: Progress) -> None:
        super().resume(progress)
        self._prompts = PromptPairs(self.state)

    def _message(self, base: Event, message: Record) -> Iterator[Event]:
        content = message.get("content")
        if message.get("role") == "assistant":
            yield from reply_events(base, blocks_of(content), self.state.model)
        elif message.get("role") == "user":
            for event in _user(base, message, content):
                yield from self._prompts.delivered(event)
        else:
            yield replace(base, text=output_text(content))

    def _step(self, base: Event, step: Record) -> Iterator[Event]:
        kind = text_of(step.get("type"))
        if kind == "content.part":
            yield from answer_event(base, fields_of(step.get("part")).get("text"), self.state.model)
        elif kind == "tool.call":
            call_id = text_of(step.get("toolCallId") or step.get("uuid"))
            if step.get("name") == "AskUserQuestion":
                self.state.questions.add(call_id)
            yield call_event(base, step.get("name"), call_id, step.get("args"), self.state.model)
        elif kind == "tool.result":
            call_id = text_of(step.get("toolCallId") or step.get("parentUuid"))
            result = fields_of(step.get("result"))
            text = output_text(result.get("output"))
            yield result_event(base, call_id, text, result.get("isError") is True)
            if call_id in self.state.questions:
                self.state.questions.remove(call_id)
                answers = fields_of(fields_of(decoded_object(text)).get("answers")).values()
                yield from _words(base, "\n".join(map(text_of, answers)))
        elif kind not in ("step.begin", "step.end"):
            self.tally.unknown(step.get("type"))

    def _bookkeeping(self, base: Event, kind: str, record: Record) -> Iterator[Event]:
        approval = fields_of(record.get("result"))
        if kind == "llm.request":
            self.state.model = name_of(record.get("model")) or self.state.model
        elif kind == "config.update" and not self.directories:
            self.worked_in(record.get("cwd"))
        elif kind == "permission.record_approval_result" and approval.get("decision") == "rejected":
            yield from _words(base, approval.get("feedback"))
        elif kind not in _BOOKKEEPING and kind.partition(".")[0] not in _BOOKKEEPING_FAMILIES:
            self.tally.unknown(record.get("type"))


def _user(base: Event, record: Record, content: object) -> Iterator[Event]:
    origin, texts = fields_of(record.get("origin")), texts_of(blocks_of(content))
    if texts:
        base = replace(base, extra=provenance(origin, origin="kind"))
        yield from user_events(base, _by_sender(texts, origin, base.sidechain))


def _by_sender(texts: list[str], origin: Record, sidechain: bool) -> list[Part]:
    kind, whole = origin.get("kind"), "\n".join(texts)
    if kind == "user" or not (kind or sidechain):
        return split_senders(texts, typed=kind == "user")
    if origin.get("trigger") == "user-slash":
        arguments = text_of(origin.get("skillArgs") or origin.get("commandArgs")).strip()
        return [(Sender.HARNESS, whole), *([(Sender.OPERATOR, arguments)] if arguments else [])]
    if kind == "shell_command" and origin.get("phase") == "input":
        return [(Sender.GESTURE, whole)]
    return [(Sender.AGENT if sidechain and kind != "injection" else Sender.HARNESS, whole)]


def _words(base: Event, words: object) -> Iterator[Event]:
    if text := text_of(words).strip():
        yield replace(base, sender=Sender.OPERATOR, text=text)


class PromptPairs:
    """Pairs a prompt's two records: when it is typed, and when it is given to the model.

    A steering message's second record can come much later, or never.
    """

    def __init__(self, state: State) -> None:
        self.waiting: list[Event] = []
        self._state = state

    def typed(self, event: Event, *, steers: bool) -> Iterator[Event]:
        if event.sender is not Sender.OPERATOR:
            return
        if steers:
            event.extra = event.extra | {"steering": True}
        else:
            yield from self.flush(event.line)
            self._state.given_early = None
        self.waiting.append(event)

    def delivered(self, event: Event) -> Iterator[Event]:
        if event.sender is not Sender.OPERATOR:
            yield event
        elif twin := self._twin_of(event):
            self.waiting.remove(twin)
            # It keeps its first time, by which a read that ended between the two has stored it.
            yield replace(twin, line=event.line)
        elif (key := _digest_of(event)) == self._state.given_early:
            self._state.given_early = None
        elif key in self._state.overdue:
            self._state.overdue.remove(key)
        else:
            yield event

    def _twin_of(self, event: Event) -> Event | None:
        """Finds the typed prompt with these words, else one on the line before, since expanded."""
        same = (typed for typed in self.waiting if alike(typed.text, event.text))
        adjacent = (
            typed
            for typed in self.waiting
            if (typed.line + 1, typed.extra) == (event.line, event.extra)
        )
        return next(chain(same, adjacent), None)

    def flush(self, line: int) -> Iterator[Event]:
        """Yields the prompts that are still unpaired, once the session has moved on."""
        state = self._state
        for event in self.waiting.copy():
            if "steering" not in event.extra:
                state.given_early = _digest_of(event)
            elif line - event.line > _STEERING_WITHIN_LINES:
                state.overdue = [*state.overdue, _digest_of(event)][-_OVERDUE_AT_MOST:]
            else:
                continue
            self.waiting.remove(event)
            yield event


def _digest_of(prompt: Event) -> int:
    """Hashes the words that a prompt's two records share."""
    return digest("".join(unjoined(prompt.text)[0].replace(IMAGE, "").split()))
