"""The canonical event: one thing said or done in a session, whichever source recorded it."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from oko.masking import mask, masked
from oko.masking.edits import Edited
from oko.text import cut, storable

# Keys of `extra`: the send that a turn came from, and the session that sent it.
SEND_KEY, SENDER_KEY = "send", "sender_session"
SCRIPTED_KEY = "scripted"
# The key of the session that another program imported a turn from.
IMPORTED_KEY = "imported_from"
# A subagent's report, which opens no turn.
REPORT_KEY = "report"


class EventType(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"


class Sender(StrEnum):
    OPERATOR = "operator"
    GESTURE = "gesture"
    """The operator acted without words: an interruption, a bare command, a shell escape."""
    HARNESS = "harness"
    AGENT = "agent"
    """The agent's answers and calls, and its prompts to other agents."""
    TOOL = "tool"
    RECORD = "record"
    """Given to Oko as evidence, outside any transcript: an observation, a diff, a reading."""


class Event(Struct, kw_only=True, gc=False):
    """An event as a reader yields it, before masking."""

    line: int
    type: EventType = EventType.USER
    sender: Sender = Sender.HARNESS
    text: str = ""
    at: datetime | None = None
    record_id: str | None = None
    """The source's own id for the record. Equal events with equal ids are one event."""
    tool_name: str | None = None
    call_id: str | None = None
    is_error: bool | None = None
    model: str | None = None
    sidechain: bool = False
    replay_key: str | None = None
    """What a copy of this event in another session shares with it."""
    copied: bool | None = None
    """Whether this is such a copy; None where the source does not say."""
    scripted: bool = False
    """It would be the operator's, but a program started the run: `claude -p`, `codex exec`."""
    extra: dict[str, str | bool] = {}
    """The structured fields that the sender was decided from."""


@dataclass(frozen=True, slots=True)
class StoredEvent:
    """An event as questions see it. Its text is masked by today's rules, whenever it was stored."""

    id: int
    type: EventType
    sender: Sender
    text: str
    tool_name: str | None = None
    call_id: str | None = None
    is_error: bool | None = None
    remasked: Edited | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The way back to the stored text, which citations are checked against, where that differs."""

    def __post_init__(self) -> None:
        if edited := None if self.remasked else masked(self.text):
            object.__setattr__(self, "text", edited.text)
            object.__setattr__(self, "remasked", edited)


_KEPT_CHARACTERS = {
    EventType.USER: 4_000,
    EventType.ASSISTANT: 64_000,
    EventType.TOOL_CALL: 16_000,
    EventType.TOOL_RESULT: 6_000,
}
# Longer than any secret, so that one lying across the cut is still seen whole and masked.
_MASKING_MARGIN = 8_000


def output_of(result: str) -> str:
    """A tool result's text, less any header that its harness put before the output."""
    return result.partition("\nOutput:")[2] or result


def stored_text(event: Event) -> str:
    """The event's text as it is stored: masked, and cut unless the operator or Oko wrote it."""
    text = event.text
    if event.sender is Sender.OPERATOR or SEND_KEY in event.extra:
        return mask(storable(text))
    limit = _KEPT_CHARACTERS[event.type]
    reach = limit + _MASKING_MARGIN
    skipped = max(0, len(text) - 2 * reach)
    if skipped:
        text = f"{text[:reach]}\n{text[-reach:]}"
    return cut(mask(storable(text)), limit, already_cut=max(0, skipped - 1))
