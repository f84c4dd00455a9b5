"""Codex CLI, in its legacy, wrapped and paginated generations."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from oko.events import Event, Sender
from oko.fields import Record, decoded_object, fields_of, name_of, text_of
from oko.lake.content import IMAGE, blocks_of, output_text, texts_of
from oko.lake.envelopes import split_senders
from oko.lake.native.codex_prompts import typed_request
from oko.lake.records import Tally, required_object
from oko.lake.transcript import (
    NativeTranscript,
    answer_event,
    call_event,
    result_event,
    user_events,
)
from oko.settings import Settings
from oko.times import recorded_time

_BOOKKEEPING = {"compacted", "world_state", "reasoning", "ghost_snapshot", "compaction", "state"}
_ID_IN_NAME = re.compile(r"rollout-\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-(.+?)\.jsonl")
_LEGACY_CWD = re.compile(r"<environment_context>\s*<cwd>([^<]*)</cwd>")
_IMAGE_WRAPPER = re.compile(r"<image(?: name=[^>]*)?>|</image>")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,10})$", re.MULTILINE)

# A fork's copied history is written in one burst, so a pause this long ends it.
COPY_PAUSE = timedelta(seconds=1)

_TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f-]{21}")


class CodexTranscript(NativeTranscript):
    runtime = "codex"
    patterns = ("*.jsonl", "*.jsonl.zst")

    def __init__(self, path: Path) -> None:
        self._header: Record = {}
        super().__init__(path)
        source = self._header.get("source")
        self.is_subagent = "subagent" in fields_of(source) or source in ("subagent", "mcp")
        self._history = CopiedHistory(self.session_id, self._header)
        self._prompts = PromptPairs()
        self._said: Counter[int] = Counter()
        self._model: str | None = None
        self._exit_codes: dict[str, int] = {}
        self.remote = name_of(fields_of(self._header.get("git")).get("repository_url"))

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

    def events(self, records: Iterable[tuple[int, Record]] | None = None) -> Iterator[Event]:
        for event in super().events(records):
            if self.is_subagent and event.copied:
                continue
            if event.sender is Sender.OPERATOR and self.is_subagent:
                event.sender, event.extra = Sender.AGENT, {"source": "subagent"}
            elif event.sender is Sender.OPERATOR:
                self._said[hash(event.text)] += 1
                event.replay_key = f"{self._history.root} {self._said[hash(event.text)]}"
            yield event

    def read(self, line: int, record: Record) -> Iterator[Event]:
        kind = text_of(record.get("type") or record.get("record_type"))
        at = recorded_time(record.get("timestamp"))
        copied = self._history.includes(at, kind, fields_of(record.get("payload")))
        # A copy is stamped with the time of the fork, which is not when it was said.
        base = Event(line=line, at=None if copied else at, copied=copied)
        if kind == "response_item":
            yield from self._item(base, required_object(record, "payload"), wrapped=True)
        elif kind == "event_msg":
            yield from self._screen_event(base, required_object(record, "payload"))
        elif kind in ("session_meta", "turn_context"):
            payload = required_object(record, "payload")
            self.worked_in(payload.get("cwd"))
            self._model = name_of(payload.get("model")) or self._model
        elif not _is_legacy_header(record) and kind not in _BOOKKEEPING:
            yield from self._item(base, record, wrapped=False)

    def finish(self) -> Iterable[Event]:
        return self._prompts.finish(self.tally)

    def _screen_event(self, base: Event, payload: Record) -> Iterator[Event]:
        kind, item = payload.get("type"), fields_of(payload.get("item"))
        if kind == "user_message":
            yield from self._prompts.shown(base, text_of(payload.get("message")))
        elif kind == "item_completed" and item.get("type") == "UserMessage":
            yield from self._prompts.shown(base, "\n".join(_typed_texts(item)))
        elif kind in ("entered_review_mode", "exited_review_mode"):
            yield from self._prompts.review(kind == "entered_review_mode")
        elif kind == "exec_command_end" and isinstance(payload.get("exit_code"), int):
            self._exit_codes[text_of(payload.get("call_id"))] = payload["exit_code"]

    def _item(self, base: Event, item: Record, wrapped: bool) -> Iterator[Event]:
        kind = text_of(item.get("type"))
        if kind == "message" and item.get("role") == "user":
            yield from self._user(base, item, wrapped)
        elif kind == "message" and item.get("role") == "assistant":
            yield from self._prompts.flush()
            yield from answer_event(base, output_text(item.get("content")), self._model)
        elif kind.endswith("_call"):
            yield from self._prompts.flush()
            arguments = item.get("arguments", item.get("input", item.get("action")))
            name = item.get("name", kind.removesuffix("_call"))
            yield call_event(base, name, item.get("call_id"), arguments, self._model)
        elif kind.endswith("_output"):
            yield from self._prompts.flush()
            text, failed = command_outcome(output_text(item.get("output")))
            code = self._exit_codes.pop(text_of(item.get("call_id")), None)
            yield result_event(
                base, item.get("call_id"), text, failed if code is None else code != 0
            )
        elif kind != "message" and kind not in _BOOKKEEPING:
            self.tally.unknown(item.get("type"))

    def _user(self, base: Event, item: Record, wrapped: bool) -> Iterator[Event]:
        texts = _typed_texts(item)
        if wrapped:
            yield from self._prompts.sent(base, texts)
            return
        for text in texts:
            if directory := _LEGACY_CWD.match(text):
                self.worked_in(directory[1])
        parts = split_senders(map(typed_request, texts))
        yield from user_events(replace(base, extra={"generation": "legacy"}), parts)


def command_outcome(output: str) -> tuple[str, bool | None]:
    """A result's text, and whether it failed. Codex has no flag, only an exit code in the text."""
    wrapper = decoded_object(output) or {}
    code = fields_of(wrapper.get("metadata")).get("exit_code")
    if isinstance(code, int) and isinstance(wrapper.get("output"), str):
        return wrapper["output"], code != 0
    # Only the header counts: the command itself may print anything.
    header = _EXIT_CODE.findall(output[:20_000].partition("\nOutput:")[0])
    return output, int(header[-1]) != 0 if header else None


def _is_legacy_header(record: Record) -> bool:
    return "type" not in record and "id" in record


def _typed_texts(item: Record) -> list[str]:
    texts = texts_of(blocks_of(item.get("content")))
    return [t for t in texts if t != IMAGE and not _IMAGE_WRAPPER.fullmatch(t)] or texts[:1]


class CopiedHistory:
    """Finds where the history that a fork copied from its parent ends."""

    def __init__(self, session_id: str, header: Record) -> None:
        parent = name_of(header.get("forked_from_id"))
        self.root = parent or session_id
        """The earliest session known to share this history."""
        self._session_id = session_id
        self._copying = parent is not None
        self._last_at: datetime | None = None

    def includes(self, at: datetime | None, kind: str, payload: Record) -> bool:
        """Whether this record, given in file order, is part of the copy."""
        if not self._copying:
            return False
        if kind == "session_meta" and payload.get("id") != self._session_id:
            self.root = name_of(payload.get("forked_from_id") or payload.get("id")) or self.root
        turn_id = text_of(payload.get("turn_id"))
        if _TIME_ORDERED_ID.fullmatch(turn_id) and _TIME_ORDERED_ID.fullmatch(self._session_id):
            # Turn ids survive the copy and sort by the millisecond they were made in.
            self._copying = turn_id[:13] < self._session_id[:13]
        elif at and self._last_at and at - self._last_at >= COPY_PAUSE:
            self._copying = False
        self._last_at = at or self._last_at
        return self._copying


class PromptPairs:
    """Pairs a typed prompt's two records: as sent to the model, and as shown on the screen.

    Injected text is sent but never shown, which tells it apart without reading its wording. Each
    record is held until the next shows whether it has a twin.
    """

    def __init__(self) -> None:
        self._sent: list[tuple[Event, list[str]]] = []
        self._shown: Event | None = None
        self._reviewing = False
        self._just_paired: str | None = None

    def sent(self, base: Event, texts: list[str]) -> Iterator[Event]:
        shown, self._shown, self._just_paired = self._shown, None, None
        if shown and _holds(texts, shown.text):
            yield replace(shown, sender=Sender.OPERATOR, extra={"twin": True})
            return
        if shown:
            is_review = bool(texts) and texts[0].lstrip().startswith("<user_action>")
            yield replace(shown, sender=Sender.GESTURE) if is_review else shown
        self._sent.append((base, texts))

    def shown(self, base: Event, message: str) -> Iterator[Event]:
        text = typed_request(message) or IMAGE
        if text == self._just_paired:  # shown once more, in the other generation's form
            return
        for index in reversed(range(len(self._sent))):
            twin, texts = self._sent[index]
            if _holds(texts, text):
                earlier, self._sent = self._sent[:index], self._sent[index + 1 :]
                self._just_paired = text
                yield from _injected(earlier)
                yield replace(twin, sender=Sender.OPERATOR, text=text, extra={"twin": True})
                return
        yield from self.flush()
        # A review command shows a canned prompt that nobody typed.
        sender = Sender.GESTURE if self._reviewing else Sender.OPERATOR
        self._shown = replace(base, sender=sender, text=text, extra={"twin": False})

    def review(self, entered: bool) -> Iterator[Event]:
        if entered and self._shown:
            self._shown.sender = Sender.GESTURE
        self._reviewing = entered
        yield from self.flush()

    def flush(self) -> Iterator[Event]:
        """Yields every held record as unpaired, once the agent has moved on."""
        sent, shown, self._sent, self._shown = self._sent, self._shown, [], None
        self._just_paired = None
        yield from _injected(sent)
        if shown:
            yield shown

    def finish(self, tally: Tally) -> Iterator[Event]:
        """Flushes all but a last prompt that may yet be paired: a stored sender never changes."""
        if self._sent:
            senders = [sender for sender, _ in split_senders(self._sent[-1][1])]
            if Sender.OPERATOR in senders:
                self._sent.pop()
                tally.pending += 1
        yield from self.flush()


def _holds(texts: list[str], shown: str) -> bool:
    if shown == IMAGE:
        return any(text.startswith((IMAGE, "<image")) or not typed_request(text) for text in texts)
    words = shown.split()
    return any(typed_request(text).split() == words for text in (*texts, "\n".join(texts)))


def _injected(sent: list[tuple[Event, list[str]]]) -> Iterator[Event]:
    for base, texts in sent:
        parts = [
            (Sender.HARNESS if sender is Sender.OPERATOR else sender, text)
            for sender, text in split_senders(texts)
        ]
        yield from user_events(replace(base, extra={"twin": False}), parts)
