"""The evidence lock: a quote counts only as a span of the event it names."""

import re
from dataclasses import dataclass

from oko.events import StoredEvent


@dataclass(frozen=True, slots=True)
class Span:
    """A checked citation. `quote` is the event's own text from `start`, counted in characters."""

    event_id: int
    start: int
    quote: str


def locate(quote: str, event: StoredEvent) -> Span | None:
    """Finds the quote in the event. Runs of white space may differ; nothing else may."""
    words = quote.split()
    if not words:
        return None
    start = event.text.find(exact := quote.strip())
    if start >= 0:
        return Span(event.id, start, exact)
    found = re.search(r"\s+".join(map(re.escape, words)), event.text)
    return Span(event.id, found.start(), found[0]) if found else None


def whole(event: StoredEvent) -> Span:
    return Span(event.id, 0, event.text)
