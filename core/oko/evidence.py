"""The evidence lock: a quote counts only as a span of the event it names."""

import re
from dataclasses import dataclass

from oko.events import StoredEvent

_LEAST_SUBSTRING_CHARACTERS = 4


@dataclass(frozen=True, slots=True)
class Span:
    """A checked citation. `quote` is the event's own text from `start`, counted in characters."""

    event_id: int
    start: int
    quote: str


def locate(quote: str, event: StoredEvent) -> Span | None:
    """Finds the quote in the event. Runs of white space may differ; nothing else may."""
    exact = quote.strip()
    pattern = r"\s+".join(map(re.escape, exact.split()))
    if len(exact) < _LEAST_SUBSTRING_CHARACTERS:
        # A few letters are found in any text, so they count only as a word, or as all of it.
        if not exact or (len(exact) == 1 and exact != event.text.strip()):
            return None
        pattern = f"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
    elif (start := event.text.find(exact)) >= 0:
        return Span(event.id, start, exact)
    found = re.search(pattern, event.text)
    return Span(event.id, found.start(), found[0]) if found else None


def whole(event: StoredEvent) -> Span:
    return Span(event.id, 0, event.text)
