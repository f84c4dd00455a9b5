"""Kimi writes a prompt twice: when it is typed, and when it is given to the model.

A steering message's second record can come much later, or never.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from oko.events import Event, Sender
from oko.lake.likeness import alike


class PromptTwins:
    def __init__(self) -> None:
        self._waiting: list[Event] = []
        self._given_early: Event | None = None

    def typed(self, event: Event, *, steers: bool) -> Iterator[Event]:
        if event.sender is not Sender.OPERATOR:
            return
        if steers:
            event.extra = event.extra | {"steering": True}
        else:
            yield from self.overdue()
            self._given_early = None
        self._waiting.append(event)

    def delivered(self, event: Event) -> Iterator[Event]:
        if event.sender is not Sender.OPERATOR:
            yield event
        elif twin := self._twin_of(event):
            self._waiting.remove(twin)
            # It keeps its first time, by which a read that ended between the two has stored it.
            yield replace(twin, line=event.line)
        elif self._given_early and alike(self._given_early.text, event.text):
            self._given_early = None
        else:
            yield event

    def _twin_of(self, event: Event) -> Event | None:
        """The one with the same words, else a prompt on the line before, which Kimi expanded."""
        same = (typed for typed in self._waiting if alike(typed.text, event.text))
        adjacent = (
            typed
            for typed in self._waiting
            if (typed.line + 1, typed.extra) == (event.line, event.extra)
        )
        return next(chain(same, adjacent), None)

    def overdue(self) -> Iterator[Event]:
        """The session has moved on, so a prompt that is still waiting has no twin."""
        for event in [event for event in self._waiting if "steering" not in event.extra]:
            self._waiting.remove(event)
            self._given_early = event
            yield event

    def finish(self) -> list[Event]:
        return self._waiting
