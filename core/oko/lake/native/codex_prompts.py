"""Codex writes a typed prompt twice: as sent to the model, and as shown on the screen.

Injected text is sent but never shown, which tells it apart without reading its wording.
"""

from collections.abc import Iterator
from dataclasses import replace

from oko.events import Event, Sender
from oko.lake.content import IMAGE
from oko.lake.envelopes import split_senders, typed_request
from oko.lake.records import Tally
from oko.lake.transcript import user_events


class PromptPairs:
    """Holds each half until the record after it shows whether it has a twin."""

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
        """The agent has moved on, so whatever is held has no twin."""
        sent, shown, self._sent, self._shown = self._sent, self._shown, [], None
        self._just_paired = None
        yield from _injected(sent)
        if shown:
            yield shown

    def finish(self, tally: Tally) -> Iterator[Event]:
        """A last record that may yet get its twin waits, since a stored sender never changes."""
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
