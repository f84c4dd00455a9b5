"""What a session is doing right now, from the last records of its transcript."""

import statistics
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from oko.digest import first_line
from oko.events import Event, EventType, Sender
from oko.lake.tail import Tail
from oko.lake.transcript import Transcript

IDLE, AWAITING_MODEL, IN_CALL = "idle", "awaiting the model", "in a call"

_RECORDS = 2000
_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Occupation:
    state: str
    since: datetime
    tool: str | None = None
    input: str | None = None
    shape: str | None = None
    norm: float | None = None
    """The median seconds of the session's recent calls of that shape."""


def occupation_of(transcript: Transcript) -> Occupation | None:
    """Works out whether the session is idle, in a call or awaiting the model. None if unknown."""
    last: Occupation | None = None
    running: dict[str | None, Occupation] = {}
    seconds: dict[str | None, list[float]] = {}
    for event in Tail(transcript, _NEVER, _RECORDS).events():
        is_error_notice = event.type is EventType.ASSISTANT  # with which a harness ends the turn
        if event.at is None or (event.sender is Sender.HARNESS and not is_error_notice):
            continue
        if event.type is EventType.TOOL_CALL:
            running[event.call_id] = _call(event, event.at)
        elif event.type is EventType.TOOL_RESULT:
            last = Occupation(AWAITING_MODEL, event.at)
            if call := running.pop(event.call_id, None):
                seconds.setdefault(call.shape, []).append((event.at - call.since).total_seconds())
        else:
            running.clear()
            is_prompt = event.type is EventType.USER and event.sender is not Sender.GESTURE
            last = Occupation(AWAITING_MODEL if is_prompt else IDLE, event.at)
    for call in running.values():
        alike = seconds.get(call.shape)
        return replace(call, norm=statistics.median(alike) if alike else None)
    return last


def _call(event: Event, at: datetime) -> Occupation:
    line = first_line(event)
    word = line.partition(" ")[0]
    shape = " ".join(filter(None, (event.tool_name, None if word.endswith(":") else word)))
    return Occupation(IN_CALL, at, event.tool_name, line, shape)
