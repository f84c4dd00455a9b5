"""Claude Code."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import blocks_of, output_text, provenance, texts_of
from oko.lake.envelopes import Part, rejection_reason, split_senders, unwrapped
from oko.lake.records import Position, Tally, read_records, required_object
from oko.lake.timeline import digest
from oko.lake.transcript import NativeTranscript, Progress, reply_events, result_event, user_events
from oko.sends import INBOX_OPENING
from oko.settings import Settings
from oko.times import recorded_time

HARNESS_MODEL = "<synthetic>"
TYPED_SOURCES = ("typed", "queued")

_BOOKKEEPING = {
    "agent-name",
    "ai-title",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "bridge-session",
    "call-started",
    "cost-state",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "summary",
    "tools-used",
}
PROGRAM_ENTRYPOINTS = ("sdk-", "mcp", "claude-code-github-action")
_MACHINE_TURNS = ("scheduled", "peer", "task_notification")
_PLAN_OPENING = "Implement the following plan:\n"
_PLAN_FOOTNOTE = "read the full transcript at: "
_PLAN_FEEDBACK = "\nUser feedback on this plan:"
_QUEUED_AT_MOST = 100

# Cowork gives each of its sessions a Claude Code folder of its own.
_COWORK = (
    "Claude*/local-agent-mode-sessions/*/*/local_*/.claude/projects",
    "Claude*/local-agent-mode-sessions/*/*/agent/local_*/.claude/projects",
)
_XCODE = "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig/projects"


class Queued(Struct):
    """A message in the queue, with the place of the record that holds its text."""

    digest: int
    is_typed: bool
    line: int
    offset: int


class State(Struct):
    waiting: list[Queued] = field(default_factory=list)
    last_reason: int | None = None
    attended: bool = False
    """Whether the last prompt that named its source named a person."""
    scripted: bool = False


class ClaudeTranscript(NativeTranscript):
    runtime = "claude"
    patterns = ("*.jsonl",)
    state: State

    def __init__(self, path: Path) -> None:
        self.is_subagent = "subagents" in path.parts[-4:-1] or path.name.startswith("agent-")
        self.state = State()
        self._queue = MidTurnQueue(self.state.waiting, self._read_again)
        super().__init__(path)

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        config = settings.folder("XDG_CONFIG_HOME", ".config")
        apps = (settings.user_home / "Library" / "Application Support", config)
        return [
            settings.folder("CLAUDE_CONFIG_DIR", ".claude") / "projects",
            *config.glob("claude/projects"),
            *settings.user_home.glob(_XCODE),
            *sorted(root for folder in apps for place in _COWORK for root in folder.glob(place)),
        ]

    def identify(self) -> str:
        """Prefers the id in the file's name: a continued copy can open with an earlier one."""
        first = None
        with closing(read_records(self.path, Tally())) as records:
            for _, record in records:
                session_id = name_of(record.get("sessionId"))
                if session_id and (self.is_subagent or session_id == self.path.stem):
                    return session_id
                first = first or session_id
        return first or name_of(self.path.stem) or ""

    def parent_file(self) -> Path | None:
        if not self.is_subagent:
            return None
        own = next((f for f in self.path.parents if f.name == self.session_id), self.path)
        return own.parent / f"{self.session_id}.jsonl"

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind = text_of(record.get("type"))
        if kind in _BOOKKEEPING:
            return
        base = self._base(line, record)
        (self.subagent_worked_in if base.sidechain else self.worked_in)(record.get("cwd"))
        if kind == "user":
            yield from self._queue.deliver(self._user(base, record))
        elif kind == "assistant":
            self.state.last_reason = None
            yield from self._queue.undelivered()
            yield from self._assistant(base, required_object(record, "message"))
        elif kind == "attachment":
            yield from self._queue.deliver(self._attachment(base, record))
        elif kind == "queue-operation":
            base.scripted = self.state.scripted
            self._queue.note(base, record, self.reached.offset)
        elif kind != "system":
            self.tally.unknown(record.get("type"))
        elif record.get("subtype") == "local_command":
            parts = split_senders([text_of(record.get("content"))])
            if any(sender is Sender.GESTURE for sender, _ in parts):
                yield from self._said(base, parts, record, record)

    def finish(self) -> Iterable[Event]:
        return self._queue.undelivered()

    def can_resume(self) -> bool:
        return not self._queue.absorbed

    def resume(self, progress: Progress) -> None:
        super().resume(progress)
        self._queue = MidTurnQueue(self.state.waiting, self._read_again)

    def _read_again(self, queued: Queued) -> Iterator[Event]:
        """Reads a message that was queued before this read began."""
        start = Position(queued.offset, queued.line - 1)
        with closing(read_records(self.path, Tally(), start)) as records:
            for line, record in records:
                if line > queued.line:
                    return
                if record.get("type") == "queue-operation":
                    yield _queue_event(self._base(line, record), record)

    def _base(self, line: int, record: Record) -> Event:
        uuid, at = name_of(record.get("uuid")), recorded_time(record.get("timestamp"))
        foreign = name_of(record.get("sessionId")) not in (None, self.session_id)
        return Event(
            line=line,
            at=at,
            record_id=uuid,
            sidechain=self.is_subagent or record.get("isSidechain") is True,
            # The queue's records have no uuid.
            replay_key=f"{uuid} {at}" if uuid or at else None,
            copied=True if foreign or record.get("forkedFrom") else None,
        )

    def _user(self, base: Event, record: Record) -> Iterator[Event]:
        blocks = blocks_of(required_object(record, "message").get("content"))
        results = [block for block in blocks if block.get("type") == "tool_result"]
        words = _answers(fields_of(record.get("toolUseResult")))
        for result in results:
            text, failed = output_text(result.get("content")), result.get("is_error") is True
            yield result_event(base, result.get("tool_use_id"), text, failed)
            if failed and (reason := rejection_reason(text)):
                # Rejecting parallel calls repeats one reason in each result.
                if digest(reason) != self.state.last_reason:
                    words.append(reason)
                self.state.last_reason = digest(reason)
        texts = texts_of(block for block in blocks if block.get("type") != "tool_result")
        parts = _by_sender(texts, record, base.sidechain)
        if words:
            beside = [text for sender, text in parts if sender is Sender.OPERATOR]
            parts = [part for part in parts if part[0] is not Sender.OPERATOR]
            parts.append((Sender.OPERATOR, "\n".join(words + beside)))
        if parts:
            yield from self._said(replace(base, extra=_provenance(record)), parts, record, record)

    def _attachment(self, base: Event, record: Record) -> Iterator[Event]:
        attachment = fields_of(record.get("attachment"))
        if attachment.get("type") == "hook_additional_context":
            # Only an inbox's messages are kept, of all that hooks say.
            content = attachment.get("content")
            said = map(text_of, content if isinstance(content, list) else [content])
            yield from (replace(base, text=text) for text in said if text.startswith(INBOX_OPENING))
        if attachment.get("type") != "queued_command":
            return
        texts = texts_of(blocks_of(attachment.get("prompt")))
        mode = attachment.get("commandMode", "prompt")
        if mode == "prompt":
            parts = _by_sender(texts, attachment, base.sidechain)
        else:
            parts = [(Sender.GESTURE if mode == "bash" else Sender.HARNESS, "\n".join(texts))]
        extra = _provenance(attachment) | provenance(attachment, command_mode="commandMode")
        yield from self._said(replace(base, extra=extra), parts, record, attachment)

    def _said(
        self, base: Event, parts: list[Part], record: Record, flags: Record
    ) -> Iterator[Event]:
        for event in user_events(base, parts):
            if event.sender is Sender.OPERATOR:
                event.scripted = self._is_scripted(text_of(record.get("entrypoint")), flags)
            yield event

    def _is_scripted(self, entrypoint: str, flags: Record) -> bool:
        """Whether a program sent this. Editors and apps use the SDK too, under their own names."""
        state, by_program = self.state, entrypoint.startswith(PROGRAM_ENTRYPOINTS)
        if _names_a_person(flags):
            state.attended, state.scripted = True, False
        elif flags.get("promptSource") == "sdk":
            state.attended, state.scripted = False, by_program or entrypoint in ("", "cli")
        elif entrypoint:
            state.scripted = by_program and not state.attended
        return state.scripted

    def _assistant(self, base: Event, message: Record) -> Iterator[Event]:
        model, blocks = name_of(message.get("model")), blocks_of(message.get("content"))
        if model == HARNESS_MODEL:
            yield from (replace(base, type=EventType.ASSISTANT, text=t) for t in texts_of(blocks))
        else:
            yield from reply_events(base, blocks, model)


def _by_sender(texts: list[str], record: Record, sidechain: bool) -> list[Part]:
    if not texts:
        return []
    origin = fields_of(record.get("origin")).get("kind")
    whole, is_meta = "\n".join(texts), record.get("isMeta")
    if record.get("planContent") or _is_approved_plan(whole, origin):
        return _plan(whole, text_of(record.get("planContent")))
    if sidechain and origin != "human":
        return [(Sender.AGENT, whole)]
    source = record.get("promptSource")
    is_machine_turn = record.get("turnOrigin") in _MACHINE_TURNS and source not in TYPED_SOURCES
    is_injected = origin != "human" and (origin or is_meta or source == "system")
    if is_machine_turn or is_injected or record.get("isCompactSummary"):
        return [(Sender.HARNESS, whole)]
    return split_senders(texts, typed=_names_a_person(record) and not is_meta)


def _names_a_person(flags: Record) -> bool:
    origin = fields_of(flags.get("origin")).get("kind")
    return origin == "human" or flags.get("promptSource") in TYPED_SOURCES


def _is_approved_plan(text: str, origin: object) -> bool:
    if not text.startswith(_PLAN_OPENING):
        return False
    return origin == "auto-continuation" or (not origin and _PLAN_FOOTNOTE in text)


def _plan(text: str, plan: str) -> list[Part]:
    """Splits the agent's own plan, sent back by a button, from the words typed with it."""
    after = text.partition(plan)[2] if plan and plan in text else text
    feedback = unwrapped(after.partition(_PLAN_FEEDBACK)[2])
    return [(Sender.AGENT, text), *([(Sender.OPERATOR, feedback)] if feedback else [])]


def _answers(result: Record) -> list[str]:
    """What the operator answered to the agent's questions, and the notes they added."""
    if not isinstance(result.get("questions"), list):
        return []
    notes = (fields_of(note).get("notes") for note in fields_of(result.get("annotations")).values())
    answers = fields_of(result.get("answers")).values()
    said = (text_of(words).strip() for words in (*answers, *notes, result.get("response")))
    return [words for words in said if words]


def _provenance(record: Record) -> dict[str, str | bool]:
    return provenance(fields_of(record.get("origin")), origin="kind") | provenance(
        record, prompt_source="promptSource", is_meta="isMeta", summary="isCompactSummary"
    )


def _queue_event(base: Event, record: Record) -> Event:
    parts = split_senders(texts_of(blocks_of(record.get("content"))))
    sender, text = parts[-1] if parts else (Sender.HARNESS, "")
    return replace(base, sender=sender, text=text, extra={"queue": "absorbed_mid_turn"})


class MidTurnQueue:
    """Recovers messages typed while Claude Code is working.

    The queue's records repeat text that normally arrives again as a prompt or an attachment. Newer
    versions can absorb a message into the running turn, and then the queue is its only trace.
    """

    def __init__(
        self, waiting: list[Queued], read_again: Callable[[Queued], Iterable[Event]]
    ) -> None:
        self._waiting, self._read_again = waiting, read_again
        self._events: dict[tuple[int, int], Event] = {}
        self.absorbed: list[Event] = []

    def note(self, base: Event, record: Record, offset: int) -> None:
        event, operation = _queue_event(base, record), record.get("operation")
        key = digest(event.text)
        if operation == "enqueue":
            self._waiting.append(Queued(key, event.sender is Sender.OPERATOR, base.line, offset))
            self._events[base.line, key] = event
            if (
                len(self._waiting) > _QUEUED_AT_MOST
            ):  # a crash leaves entries that are never removed
                self._take(self._waiting[0])
        elif operation == "popAll":
            self._waiting.clear()
            self._events.clear()
        # A removal that names no text takes the oldest message.
        elif taken := next((q for q in self._waiting if not event.text or q.digest == key), None):
            held = self._take(taken)
            if record.get("reason") == "absorbed_mid_turn" and taken.is_typed:
                again = (e for e in self._read_again(taken) if digest(e.text) == taken.digest)
                if message := held or next(again, None):
                    self.absorbed.append(replace(message, scripted=base.scripted))

    def _take(self, queued: Queued) -> Event | None:
        self._waiting.remove(queued)
        return self._events.pop((queued.line, queued.digest), None)

    def deliver(self, events: Iterable[Event]) -> Iterator[Event]:
        """Passes events through, noting which queued messages they are."""
        for event in events:
            if event.type is EventType.USER:
                self._match(event)
            yield event

    def _match(self, event: Event) -> None:
        if absorbed := next((e for e in self.absorbed if e.text == event.text), None):
            self.absorbed.remove(absorbed)
            # An earlier read that ended before this record stored the queue's version.
            event.at, event.record_id = absorbed.at, absorbed.record_id
        elif self._waiting:
            key = digest(event.text)
            if waiting := next((q for q in self._waiting if q.digest == key), None):
                waiting.is_typed = False  # it keeps its place until its removal is written

    def undelivered(self) -> list[Event]:
        absorbed, self.absorbed = self.absorbed, []
        return absorbed
