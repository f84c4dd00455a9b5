"""Whether two sources recorded the same text, given that each masks and cuts in its own way."""

import re

from oko.lake.content import IMAGE
from oko.lake.envelopes import unjoined
from oko.masking import MASK_MARKER
from oko.text import CUT_MARKER

_GAP = re.compile(f"{MASK_MARKER.pattern}|{CUT_MARKER.pattern}")
# Older Lakes cut text at 65,536 UTF-16 units, which is at least this long, and leave no marker.
_SILENT_CUT = 32_768


def has_gaps(text: str) -> bool:
    return bool(_GAP.search(text))


def alike(first: str, second: str) -> bool:
    """Whether two texts match. Masks and cuts match anything; spaces and images are ignored."""
    if first == second:
        return True
    ours, theirs = (_pieces(unjoined(text)[0]) for text in (first, second))
    if len(ours) == 1:
        ours, theirs = theirs, ours
    if len(ours) == 1:
        return ours == theirs
    if len(theirs) == 1:
        return _fits(ours, theirs[0])
    starts, ends = sorted((ours[0], theirs[0]), key=len), sorted((ours[-1], theirs[-1]), key=len)
    return starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])


def _pieces(text: str) -> list[str]:
    """Splits the text at its masks and cuts, and drops white space."""
    pieces = ["".join(piece.replace(IMAGE, "").split()) for piece in _GAP.split(text)]
    if len(text) >= _SILENT_CUT:
        return [pieces[0][: _SILENT_CUT // 2], ""]
    return pieces


def _fits(pieces: list[str], text: str) -> bool:
    first, *middle, last = pieces
    if not text.startswith(first):
        return False
    reached = len(first)
    for piece in middle:
        found = text.find(piece, reached)
        if found < 0:
            return False
        reached = found + len(piece)
    return text.endswith(last, reached)
