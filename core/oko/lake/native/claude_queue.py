"""Messages typed while Claude Code is working.

The queue's records repeat text that normally arrives again as a prompt or an attachment. Newer
versions can absorb a message into the running turn, and then the queue is its only trace.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from oko.events import Event, Sender
from oko.fields import Record
from oko.lake.content import blocks_of, texts_of
from oko.lake.envelopes import split_senders


class MidTurnQueue:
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
