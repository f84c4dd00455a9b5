"""pi, and OMP, which forks it."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import blocks_of, output_text, provenance, texts_of
from oko.lake.envelopes import Part, attributed_sender, split_senders
from oko.lake.records import required_object
from oko.lake.transcript import NativeTranscript, reply_events, result_event, user_events
from oko.settings import Settings
from oko.times import recorded_time

_BOOKKEEPING = {
    "branch_summary",
    "compaction",
    "custom",
    "label",
    "mode_change",
    "model_usage",
    "service_tier_change",
    "session",
    "session_info",
    "session_init",
    "thinking_level_change",
    "title",
    "title_change",
    "ttsr_injection",
}
_SESSION_NAME = re.compile(r"\d{4}-\d\d-\d\dT[\d-]+Z_(.+)")
_SHELL_ESCAPES = ("bashExecution", "pythonExecution")


class State(Struct):
    model: str | None = None
    tied_at: datetime | None = None
    tied: dict[str, int] = field(default_factory=dict)
    """The order of the records that share that time, by id."""


class PiTranscript(NativeTranscript):
    runtime = "pi"
    patterns = ("*.jsonl",)
    state: State

    def __init__(self, path: Path) -> None:
        self._header: Record = {}
        # A subagent's file lies in a folder named after its parent's.
        folders = (_SESSION_NAME.fullmatch(name) for name in path.parent.parts[-4:])
        self._parent = next((name_of(folder[1]) for folder in folders if folder), None)
        super().__init__(path)
        self._is_branch = bool(
            self._header.get("branchedFrom") or self._header.get("parentSession")
        )
        self._began = recorded_time(self._header.get("timestamp"))
        self.state = State(model=name_of(self._header.get("modelId")))
        self.is_subagent = bool(self._parent) or path.parent.name == "subagent-artifacts"
        (self.subagent_worked_in if self.is_subagent else self.worked_in)(self._header.get("cwd"))

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        usual = settings.folder("PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"
        moved = settings.folder("PI_CODING_AGENT_SESSION_DIR", str(usual))
        return [usual] if moved == usual else [usual, moved]

    def identify(self) -> str:
        self._header = self.header(lambda record: record.get("type") == "session")
        in_name = _SESSION_NAME.fullmatch(self.path.stem)
        own = name_of(self._header.get("id")) or name_of(in_name[1] if in_name else self.path.stem)
        return self._parent or own or ""

    def parent_file(self) -> Path | None:
        own = (f for f in self.path.parents if self._parent and f.name.endswith(self._parent))
        return next((folder.with_name(f"{folder.name}.jsonl") for folder in own), None)

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind = text_of(record.get("type"))
        if kind == "message":
            message = required_object(record, "message")
            yield from self._message(self._base(line, record, message), message)
        elif kind == "custom_message":
            yield from user_events(self._base(line, record, {}), _injected(record))
        elif kind == "model_change":
            model = name_of(record.get("modelId") or record.get("model"))
            self.state.model = model or self.state.model
        elif kind not in _BOOKKEEPING:
            self.tally.unknown(record.get("type"))

    def can_resume(self) -> bool:
        return True

    def _base(self, line: int, record: Record, message: Record) -> Event:
        at = recorded_time(record.get("timestamp")) or recorded_time(message.get("timestamp"))
        record_id = name_of(record.get("id"))
        if at:
            # pi gives an early file new ids when it is resumed, so they only tell ties apart.
            state = self.state
            if at != state.tied_at:
                state.tied_at, state.tied = at, {}
            record_id = str(state.tied.setdefault(record_id or f"line {line}", len(state.tied)))
        return Event(
            line=line,
            at=at,
            record_id=record_id,
            sidechain=self.is_subagent,
            replay_key=self.replay_key(at),
            copied=bool(self._is_branch and at and self._began and at < self._began),
        )

    def _message(self, base: Event, message: Record) -> Iterator[Event]:
        role = text_of(message.get("role"))
        if role == "user":
            flags = {name: name for name in ("attribution", "steering", "synthetic")}
            yield from user_events(
                replace(base, extra=provenance(message, **flags)), self._user(message)
            )
        elif role == "assistant":
            yield from self._assistant(base, message)
        elif role == "toolResult":
            text, failed = output_text(message.get("content")), message.get("isError") is True
            yield result_event(base, message.get("toolCallId"), text, failed)
            if message.get("toolName") == "ask" and (words := _answers(message)):
                yield replace(base, sender=Sender.OPERATOR, text=words)
        elif role in _SHELL_ESCAPES:
            command = text_of(message.get("command") or message.get("code"))
            yield replace(base, sender=Sender.GESTURE, text=command)
        elif role in ("developer", "custom", "hookMessage"):
            yield from user_events(base, _injected(message))
        elif role != "fileMention":
            self.tally.unknown(f"message from {role or 'no role'}")

    def _user(self, message: Record) -> list[Part]:
        texts = texts_of(blocks_of(message.get("content")))
        sender = attributed_sender(message) or (Sender.AGENT if self.is_subagent else None)
        if texts and sender not in (None, Sender.OPERATOR):
            return [(sender, "\n".join(texts))]
        return split_senders(texts, typed=sender is Sender.OPERATOR)

    def _assistant(self, base: Event, message: Record) -> Iterator[Event]:
        model = name_of(message.get("model")) or self.state.model
        yield from reply_events(base, blocks_of(message.get("content")), model)
        ending = message.get("stopReason")
        said = text_of(message.get("errorMessage")) or text_of(ending)
        if ending == "aborted":
            yield replace(base, sender=Sender.GESTURE, text=said)
        elif ending == "error":
            yield replace(base, type=EventType.ASSISTANT, text=said)


class OmpTranscript(PiTranscript):
    runtime = "omp"

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        config = settings.user_home / (settings.environment.get("PI_CONFIG_DIR") or ".omp")
        data = settings.folder("XDG_DATA_HOME", ".local/share")
        return [
            config / "agent" / "sessions",
            *sorted(config.glob("profiles/*/agent/sessions")),
            *data.glob("omp/sessions"),
            *sorted(data.glob("omp/profiles/*/sessions")),
        ]


def _answers(result: Record) -> str:
    """What the operator answered to OMP's `ask`. A question that timed out answered itself."""
    details = fields_of(result.get("details"))
    several = details.get("results")
    said: list[object] = []
    for answer in map(fields_of, several if isinstance(several, list) else [details]):
        if not answer.get("timedOut"):
            chosen = answer.get("selectedOptions")
            said += chosen if isinstance(chosen, list) else []
            said += [answer.get("customInput"), answer.get("note")]
    return "\n".join(filter(None, (text_of(words).strip() for words in said)))


def _injected(message: Record) -> list[Part]:
    """Splits an extension's message by sender. Only typed arguments are the operator's."""
    parts = [(Sender.HARNESS, text) for text in texts_of(blocks_of(message.get("content")))]
    arguments = text_of(fields_of(message.get("details")).get("args")).strip()
    if arguments and message.get("attribution") == "user":
        parts.append((Sender.OPERATOR, arguments))
    return parts
