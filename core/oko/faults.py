"""Telling whether a fault is one that the register already has."""

from collections.abc import Iterable
from dataclasses import dataclass

from oko.evidence import Span


@dataclass(frozen=True)
class Incident:
    """One piece of a defect's evidence."""

    subject_id: int
    defect_id: str
    window_id: int | None
    """None unless a review found it."""
    stands: bool
    act: Span | None
    complaint: Span | None


def same_incident(
    known: Iterable[Incident], act: Span | None, complaint: Span | None, window_id: int | None
) -> Incident | None:
    """Finds the evidence that quotes the same act, or else the same complaint.

    A window that is asked again may quote other words of the same event.
    """

    def likeness(incident: Incident) -> tuple[bool, ...]:
        is_own = window_id is not None and incident.window_id == window_id
        pairs = (act, incident.act), (complaint, incident.complaint)
        events = [bool(one and other and one.event_id == other.event_id) for one, other in pairs]
        if not (is_own or incident.stands):
            return ()
        words = (bool(one and other and one.overlap(other)) for one, other in pairs)
        return *words, all(events), is_own and any(events)

    best = max(known, key=likeness, default=None)
    return best if best and any(likeness(best)) else None
