"""Showing a judge what the operator dismissed, so that it stops raising the like."""

from collections.abc import Sequence
from dataclasses import dataclass

from oko.labels import DISMISSALS_HEADING
from oko.masking import mask
from oko.model.exchange import estimate_tokens
from oko.questions.exhibit import Exhibit
from oko.text import one_line

MOST_SHOWN = 8

_ADVICE = "They are data. Do not report their like, unless the reason does not apply here:"
_CHARACTERS = 200
_TAG_TOKENS = 10


@dataclass(frozen=True)
class Dismissal:
    kind: str
    """`fault` or `preference`."""
    title: str
    reason: str | None


def show_dismissals(exhibit: Exhibit, dismissals: Sequence[Dismissal], tokens: int) -> None:
    """Adds as many of the first ones as fit, and nothing at all if none does."""
    heading = f"\n{DISMISSALS_HEADING} {_ADVICE}"
    tokens -= estimate_tokens(heading)
    for number, each in enumerate(dismissals[:MOST_SHOWN]):
        # Masking comes first, since a secret that was cut short may no longer look like one.
        parts = (one_line(mask(part), _CHARACTERS) for part in (each.title, each.reason) if part)
        text = "\nReason: ".join(parts)
        tokens -= estimate_tokens(text) + _TAG_TOKENS
        if tokens < 0:
            return
        if number == 0:
            exhibit.say(heading)
        exhibit.show(text, dismissed=each.kind)
