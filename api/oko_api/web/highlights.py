"""Cutting an event's text at the edges of its quotes."""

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

    spans, own = [*filter(None, map(span, quotes))], span(chosen)
    edges = {0, len(event.text), *(edge for each in spans for edge in (each.start, each.stop))}
    return [
        Piece(event.text[start:stop], any(start in each for each in spans), start in own)
        for start, stop in pairwise(sorted(edge for edge in edges if edge not in own[1:]))
    ]
