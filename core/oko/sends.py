"""Recognising a sent message in its executor's transcript, where it looks like the operator's."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from msgspec.structs import replace

from oko.events import SEND_KEY, SENDER_KEY, Event, EventType, Sender
from oko.lake.likeness import alike
from oko.masking import mask

INBOX_OPENING = "Oko inbox: "

_CLOCK_SLACK = timedelta(seconds=2)
# A shorter text could be part of the operator's own message by chance.
_DISTINCTIVE_CHARACTERS = 40


@dataclass(frozen=True)
class Sent:
    id: str
    sender: str | None
    text: str
    """Masked."""
    channel: str
    """`queue`, `pane` or `inbox`."""
    sent_at: datetime
    path: str | None
    position: int
    """How many lines the transcript at `path` had."""


def inbox_heading(send_id: str, sender: str | None) -> str:
    return f"{INBOX_OPENING}{send_id}, from {sender or 'a program'}:"


def attributed(events: Iterable[Event], sends: Iterable[Sent], path: str | None) -> Iterator[Event]:
    """Gives each send the first turn after its position that has its text.

    `path` is None where the events' lines do not count from the start of a runtime's own file.
    """
    waiting = list(sends)
    for event in events:
        rest: Event | None = event
        if waiting and event.type is EventType.USER and event.sender is not Sender.GESTURE:
            for send in [send for send in waiting if _follows(event, send, path)]:
                if rest and (split := _split(rest, send)):
                    waiting.remove(send)
                    own, rest = split
                    yield own
        if rest:
            yield rest
        if waiting and event.type is EventType.TOOL_RESULT:  # the agent read its inbox itself
            for send in [send for send in waiting if _is_heard(event, send, path)]:
                waiting.remove(send)
                turn = Event(line=event.line, at=event.at, record_id=event.record_id)
                yield replace(_as_sent(turn, send), text=send.text)


def _is_heard(result: Event, send: Sent, path: str | None) -> bool:
    is_printed = send.channel == "inbox" and inbox_heading(send.id, send.sender) in result.text
    return is_printed and not result.sidechain and _follows(result, send, path)


def _as_sent(event: Event, send: Sent) -> Event:
    extra = event.extra | {SEND_KEY: send.id} | ({SENDER_KEY: send.sender} if send.sender else {})
    return replace(event, sender=Sender.AGENT, extra=extra)


def _follows(event: Event, send: Sent, path: str | None) -> bool:
    if path and path == send.path:
        return event.line > send.position
    return event.at is not None and event.at >= send.sent_at - _CLOCK_SLACK


def _split(event: Event, send: Sent) -> tuple[Event, Event | None] | None:
    """The send's turn, and whatever else the harness joined to it."""
    own, text = _as_sent(event, send), mask(event.text)
    if send.channel == "inbox":
        is_heard = event.sender is Sender.HARNESS and inbox_heading(send.id, send.sender) in text
        return (replace(own, text=send.text), event) if is_heard else None
    arguments = send.text.partition(" ")[2] if send.text.startswith("/") else send.text
    if alike(text, send.text) or (arguments and alike(text, arguments)):
        return own, None
    if len(send.text) >= _DISTINCTIVE_CHARACTERS and send.text in text:
        others = text.replace(send.text, "", 1).strip()
        return replace(own, text=send.text), replace(event, text=others) if others else None
    return None
