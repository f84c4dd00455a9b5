"""Cursor's agent transcripts. They hold no results, ids or model, and a time only for a prompt."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from oko.events import Event, EventType, Sender
from oko.fields import Record, name_of, text_of
from oko.lake.content import absolute_paths, blocks_of, texts_of
from oko.lake.envelopes import Part, split_senders
from oko.lake.records import read_sidecar, required_object
from oko.lake.transcript import NativeTranscript, answer_event, call_event, user_events
from oko.settings import Settings

_FOLDER = "agent-transcripts"
_CONTEXT = re.compile(r"\s*(?:\[Image\]\s*)*<(\w+)(?: [^<>]{0,500})?>")
_TIME = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d) ?([AP]M) "
    r"\(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)</timestamp>"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Cursor sends these as if they were typed.
_FOLLOW_UPS = (
    "Briefly inform the user about the task result",
    "The beginning of the above subagent result is already visible to the user",
)
_BUILD_BUTTON = "Implement the plan as specified, it is attached for your reference."
_HIDDEN_THINKING = "[REDACTED]"


class _State(Struct):
    messages: int = 0


class CursorTranscript(NativeTranscript):
    runtime = "cursor"
    patterns = (f"*/{_FOLDER}/*.jsonl",)
    state: _State

    def __init__(self, path: Path) -> None:
        self.is_subagent = path.parent.name == "subagents"
        self._project = next((p for p in path.parents if p.name == _FOLDER), path).parent
        super().__init__(path)
        self.state = _State()

    @classmethod
    def roots(cls, settings: Settings) -> list[Path]:
        return [settings.folder("CURSOR_DATA_DIR", ".cursor") / "projects"]

    def identify(self) -> str:
        return name_of(self.path.parent.parent.name if self.is_subagent else self.path.stem) or ""

    def can_resume(self) -> bool:
        return True

    def read(self, line: int, record: Record) -> Iterator[Event]:
        base, role = Event(line=line, sidechain=self.is_subagent), record.get("role")
        if role in ("user", "assistant"):
            blocks = blocks_of(required_object(record, "message").get("content"))
            self.state.messages += 1
            base.record_id = self._place()
            yield from (self._user if role == "user" else self._reply)(base, blocks)
        elif record.get("type") != "turn_ended":
            self.tally.unknown(record.get("type", role))
        elif record.get("status") in ("aborted", "error"):
            base.record_id = self._place()
            base.text = text_of(record.get("error")) or record["status"]
            if record["status"] == "aborted":
                yield replace(base, sender=Sender.GESTURE)
            else:
                yield replace(base, type=EventType.ASSISTANT)

    def _place(self) -> str | None:
        """Tells subagents' equal words apart. As an id, a place would change if a line were cut."""
        return name_of(f"{self.path.stem}:{self.state.messages}") if self.is_subagent else None

    def finish(self) -> Iterable[Event]:
        if not self.directories:
            trusted = read_sidecar(self._project / ".workspace-trusted").get("workspacePath")
            # Failing all else, Cursor's own folder keeps projects apart, and can be mapped.
            self.worked_in(
                name_of(trusted) or _on_disk(Path("/"), self._project.name) or str(self._project)
            )
        return ()

    def _user(self, base: Event, blocks: list[Record]) -> Iterator[Event]:
        texts = texts_of(blocks)
        context, query = _unwrapped("\n".join(texts))
        parts: list[Part]
        if self.is_subagent:
            parts = [(Sender.AGENT, query or "\n".join(texts))]
        elif query is None:
            parts = [(Sender.HARNESS, context)] if context else split_senders(texts)
        elif query.startswith(_FOLLOW_UPS):
            parts = [(Sender.HARNESS, query)]
        elif any(line.startswith(_BUILD_BUTTON) for line in query.split("\n", 3)[:3]):
            parts = [(Sender.GESTURE, query)]
        else:
            parts = split_senders([query], typed=True)
        at = _time_in(context)
        # A minute is too coarse to tell a fork's copy from another session's turn.
        replay_key = f"{self.replay_key(at)} {self.state.messages}" if at else None
        yield from user_events(replace(base, at=at, replay_key=replay_key), parts)

    def _reply(self, base: Event, blocks: list[Record]) -> Iterator[Event]:
        for place, block in enumerate(blocks):
            if block.get("type") == "tool_use":
                self._match_directory(block.get("input"))
                call_id = name_of(block.get("id")) or f"{base.record_id}:{place}"
                yield call_event(base, block.get("name"), call_id, block.get("input"), None)
            elif block.get("type") == "text":
                text = text_of(block.get("text")).rstrip().removesuffix(_HIDDEN_THINKING)
                yield from answer_event(base, text, None)

    def _match_directory(self, arguments: object) -> None:
        """The project's name is its directory without punctuation, which can confirm a guess."""
        for candidate in absolute_paths(arguments):
            if _slug(candidate) == self._project.name:
                self.directories.pop(str(self._project), None)
                self.worked_in(candidate)
                return


def _unwrapped(text: str) -> tuple[str, str | None]:
    """Splits a prompt into Cursor's context and the query. Bare words have neither."""
    start = 0
    while tag := _CONTEXT.match(text, start):
        if tag[1] == "user_query":
            return text[:start], text[tag.end() :].rsplit("</user_query>", 1)[0].strip()
        if (closing := text.find(f"</{tag[1]}>", tag.end())) < 0:
            break
        start = closing + len(tag[1]) + 3
    before, found, rest = text[start:].partition("\n<user_query>")
    if found:
        return text[:start] + before, rest.rsplit("</user_query>", 1)[0].strip()
    return ("" if text[start:].strip() else text), None


def _time_in(context: str) -> datetime | None:
    if found := _TIME.search(context.replace("\u202f", " ")):
        month, day, year, hour, minute, half, sign, hours, minutes = found.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        with suppress(ValueError, OverflowError):
            date = datetime(int(year), _MONTHS.index(month) + 1, int(day), tzinfo=UTC)
            clock = timedelta(hours=int(hour) % 12 + 12 * (half == "PM"), minutes=int(minute))
            return date + clock - offset
    return None


def _slug(path: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", path).strip("-")


def _on_disk(folder: Path, slug: str) -> str | None:
    """The directory below a folder whose path from there has this slug, if one exists."""
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if (own := _slug(path.name)) == slug and path.is_dir():
                return str(path)
            if slug.startswith(f"{own}-") and (found := _on_disk(path, slug[len(own) + 1 :])):
                return found
    return None
