"""The evidence lock: a quote counts only as a span of the event it names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from oko.events import StoredEvent
from oko.masking import MASK_MARKER, mask

_LEAST_SUBSTRING_CHARACTERS = 4
_SPACES_OR_ESCAPED = r"(?:\s|\\[nrt]|\\u(?i:0020|0085|00a0|1680|200[0-9a]|202[89f]|205f|3000))++"


@dataclass(frozen=True, slots=True)
class Span:
    """A checked citation. `quote` is the event's stored text from `start`, in characters."""

    event_id: int
    start: int
    quote: str
    role: str | None = None
    """What it is to its finding: `asked`, `claim` or `proof`."""

    def overlap(self, other: "Span") -> int:
        """How many characters both quote."""
        end = min(self.start + len(self.quote), other.start + len(other.quote))
        return max(0, end - max(self.start, other.start)) if self.event_id == other.event_id else 0


def same_places(known: Mapping[str, Span], found: Sequence[Span]) -> list[str | None]:
    """Gives each span the key of a known one that it overlaps, the largest overlaps first."""
    keys: list[str | None] = [None] * len(found)
    pairs = [(span.overlap(known[key]), n, key) for n, span in enumerate(found) for key in known]
    for overlap, number, key in sorted(pairs, key=lambda pair: -pair[0]):
        if overlap and keys[number] is None and key not in keys:
            keys[number] = key
    return keys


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
        return span_of(event, start, start + len(exact))
    found = re.search(pattern, event.text)
    return span_of(event, *found.span()) if found else None


def locate_escaped(quote: str, event: StoredEvent) -> Span | None:
    """Finds a quote that the event holds with JSON's escapes, which a model is shown decoded."""
    if "\\" not in event.text or len(quote.strip()) < _LEAST_SUBSTRING_CHARACTERS:
        return None
    words = ("".join(map(_plain_or_escaped, word)) for word in quote.split())
    found = re.search(_SPACES_OR_ESCAPED.join(words), event.text)
    return span_of(event, *found.span()) if found else None


def _plain_or_escaped(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    coded = "".join(rf"\\u(?i:{unit})" for unit in units)
    return rf"(?:\\?{re.escape(character)}|{coded})"


def whole(event: StoredEvent) -> Span:
    return opening(event, len(event.text))


def opening(event: StoredEvent, characters: int) -> Span:
    """The event's start. One that is nothing but a secret has nothing else to cite."""
    span = span_of(event, 0, min(characters, len(event.text)))
    return span or Span(event.id, 0, (event.remasked.original if event.remasked else "")[:1])


def span_of(event: StoredEvent, start: int, end: int) -> Span | None:
    """The stored span for a part of the event's text.

    Where the store holds secrets in that part, it is the longest stretch between them, if any.
    """
    if not (edited := event.remasked):
        return Span(event.id, start, event.text[start:end])
    stored, stretches = edited.original, []
    start, end = edited.source(start, end)
    for edit in edited.edits:
        is_inside = start <= edit.start < end
        if is_inside and not MASK_MARKER.fullmatch(stored, edit.start, edit.end):
            stretches.append((start, stored[start : edit.start]))
            start = edit.end
    stretches.append((start, stored[start:end]))
    start, quote = max(stretches, key=lambda stretch: len(stretch[1].strip()))
    indent = len(quote) - len(quote.lstrip())
    return Span(event.id, start + indent, quote.strip()) if quote.strip() else None


def as_shown(quote: str, event: StoredEvent) -> str:
    """A stored quote, masked as its event is: alone, it may lack the name that marks a secret."""
    if event.remasked and quote and (start := event.remasked.original.find(quote)) >= 0:
        return event.remasked.image(start, start + len(quote))
    return quote if quote in event.text else mask(quote)
