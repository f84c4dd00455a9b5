"""Cutting an event's text at the edges of its quotes, or of the words that a search found."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from oko_store.judging.judgments import Evidence
from oko_store.sessions.events import PassageEvent


@dataclass(frozen=True)
class Piece:
    text: str
    is_quoted: bool
    is_chosen: bool


def pieces(event: PassageEvent, quotes: Sequence[Evidence], chosen: Evidence | None) -> list[Piece]:
    """Cuts the text at the quotes' stored offsets, and keeps the chosen quote whole."""

    def span(quote: Evidence | None) -> range:
        if quote is None or quote.event_id != event.id:
            return range(0)
        start = quote.start - event.text_start
        return range(max(0, start), min(len(event.text), start + len(quote.quote)))

    return _cut(event, [*filter(None, map(span, quotes))], span(chosen))


def matched_pieces(event: PassageEvent, event_id: int | None, matches: list[range]) -> list[Piece]:
    """Marks the matches if this is their event, with the first as the chosen one."""
    spans = matches if event.id == event_id else []
    return _cut(event, spans, spans[0] if spans else range(0))


def _cut(event: PassageEvent, spans: list[range], own: range) -> list[Piece]:
    edges = {0, len(event.text), *(edge for each in spans for edge in (each.start, each.stop))}
    return [
        Piece(event.text[start:stop], any(start in each for each in spans), start in own)
        for start, stop in pairwise(sorted(edge for edge in edges if edge not in own[1:]))
    ]
