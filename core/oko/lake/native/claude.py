"""Claude Code."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.content import blocks_of, output_text, provenance, texts_of
from oko.lake.envelopes import Part, rejection_reason, split_senders
from oko.lake.records import Tally, read_records, required_object
from oko.lake.transcript import NativeTranscript, reply_events, result_event, user_events
from oko.sends import INBOX_OPENING
from oko.settings import Settings
from oko.times import recorded_time

HARNESS_MODEL = "<synthetic>"
TYPED_SOURCES = ("typed", "queued")
PROGRAM_SOURCES = ("system", "sdk")

_BOOKKEEPING = {
    "agent-name",
    "ai-title",
    "atis-latch",
    "bridge-session",
    "custom-title",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "summary",
}


class ClaudeTranscript(NativeTranscript):
    runtime = "claude"
    patterns = ("*.jsonl",)

    def __init__(self, path: Path) -> None:
        self.is_subagent = "subagents" in path.parts[-4:-1] or path.name.startswith("agent-")
        self._queue = MidTurnQueue()
        self._last_reason: str | None = None
        super().__init__(path)

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        return [settings.folder("CLAUDE_CONFIG_DIR", ".claude") / "projects"]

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

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind = text_of(record.get("type"))
        if kind in _BOOKKEEPING:
            return
        base = self._base(line, record)
        if kind == "user":
            yield from self._queue.deliver(self._user(base, record))
        elif kind == "assistant":
            self._last_reason = None
            yield from self._queue.undelivered()
            yield from self._assistant(base, required_object(record, "message"))
        elif kind == "attachment":
            yield from self._queue.deliver(self._attachment(base, record))
        elif kind == "queue-operation":
            self._queue.note(base, record)
        elif kind != "system":
            self.tally.unknown(record.get("type"))
        elif record.get("subtype") == "local_command":
            parts = split_senders([text_of(record.get("content"))])
            if any(sender is Sender.GESTURE for sender, _ in parts):
                yield from user_events(base, parts)

    def finish(self) -> Iterable[Event]:
        return self._queue.undelivered()

    def _base(self, line: int, record: Record) -> Event:
        uuid, at = name_of(record.get("uuid")), recorded_time(record.get("timestamp"))
        foreign = name_of(record.get("sessionId")) not in (None, self.session_id)
        sidechain = self.is_subagent or record.get("isSidechain") is True
        if not sidechain:
            self.worked_in(record.get("cwd"))
        return Event(
            line=line,
            at=at,
            record_id=uuid,
            sidechain=sidechain,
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
            # Rejecting parallel calls repeats one reason in each result.
            if failed and (reason := rejection_reason(text)) and reason != self._last_reason:
                self._last_reason = reason
                words.append(reason)
        texts = texts_of(block for block in blocks if block.get("type") != "tool_result")
        parts = _by_sender(texts, record, base.sidechain)
        if words:
            beside = [text for sender, text in parts if sender is Sender.OPERATOR]
            parts = [part for part in parts if part[0] is not Sender.OPERATOR]
            parts.append((Sender.OPERATOR, "\n".join(words + beside)))
        if parts:
            yield from user_events(replace(base, extra=_provenance(record)), parts)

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
        yield from user_events(replace(base, extra=extra), parts)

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
    source = record.get("promptSource")
    if origin == "human":
        return split_senders(texts, typed=True)
    if sidechain or record.get("planContent"):
        return [(Sender.AGENT, "\n".join(texts))]
    if (
        origin
        or record.get("isMeta")
        or record.get("isCompactSummary")
        or source in PROGRAM_SOURCES
    ):
        return [(Sender.HARNESS, "\n".join(texts))]
    return split_senders(texts, typed=source in TYPED_SOURCES)


def _answers(result: Record) -> list[str]:
    """What the operator answered to the agent's questions, and the notes they added."""
    if not isinstance(result.get("questions"), list):
        return []
    notes = (fields_of(note).get("notes") for note in fields_of(result.get("annotations")).values())
    said = (
        text_of(words).strip() for words in (*fields_of(result.get("answers")).values(), *notes)
    )
    return [words for words in said if words]


def _provenance(record: Record) -> dict[str, str | bool]:
    return provenance(fields_of(record.get("origin")), origin="kind") | provenance(
        record, prompt_source="promptSource", is_meta="isMeta", summary="isCompactSummary"
    )


class MidTurnQueue:
    """Recovers messages typed while Claude Code is working.

    The queue's records repeat text that normally arrives again as a prompt or an attachment. Newer
    versions can absorb a message into the running turn, and then the queue is its only trace.
    """

    def __init__(self) -> None:
        self._waiting: list[Event] = []
        self._absorbed: list[Event] = []

    def note(self, base: Event, record: Record) -> None:
        parts = split_senders(texts_of(blocks_of(record.get("content"))))
        sender, text = parts[-1] if parts else (Sender.HARNESS, "")
        if record.get("operation") == "enqueue":
            queued = replace(base, sender=sender, text=text, extra={"queue": "absorbed_mid_turn"})
            self._waiting.append(queued)
            return
        if record.get("operation") == "popAll":
            self._waiting.clear()
        # A removal that names no text takes the oldest message.
        taken = next((event for event in self._waiting if text in ("", event.text)), None)
        if taken is None:
            return
        self._waiting.remove(taken)
        if record.get("reason") == "absorbed_mid_turn" and taken.sender is Sender.OPERATOR:
            self._absorbed.append(taken)

    def deliver(self, events: Iterable[Event]) -> Iterator[Event]:
        """Passes events through, noting which queued messages they are."""
        for event in events:
            if absorbed := next((e for e in self._absorbed if e.text == event.text), None):
                self._absorbed.remove(absorbed)
                # An earlier read that ended before this record stored the queue's version.
                event.at, event.record_id = absorbed.at, absorbed.record_id
            elif waiting := next((e for e in self._waiting if e.text == event.text), None):
                waiting.sender = Sender.HARNESS  # it keeps its place until its removal is written
            yield event

    def undelivered(self) -> list[Event]:
        absorbed, self._absorbed = self._absorbed, []
        return absorbed
