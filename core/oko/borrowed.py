"""Keeping a tool's output out of a title, whose writer had read that output."""

import re

_RUN = 4
_GAP = "[…]"
_CODE = re.compile(r"[/\\@=|$`]|\w[._:]\w")
_AROUND_WORD = "`'\"()[],.;:!?"


def without_borrowed(title: str, output: str, allowed: str) -> str:
    """Blanks each run of words that the output has, and each path, address or piece of code.

    What the allowed text has too is kept. Both texts must be in lower case.
    """
    words = title.split()
    bare = [word.strip(_AROUND_WORD).lower() for word in words]
    blanked = {n for n, word in enumerate(words) if _CODE.search(word) and bare[n] not in allowed}
    for start in range(len(words) - _RUN + 1):
        run = re.compile(r"\W+".join(map(re.escape, bare[start : start + _RUN])))
        if run.search(output) and not run.search(allowed):
            blanked.update(range(start, start + _RUN))
    return " ".join(
        _GAP if n in blanked else word for n, word in enumerate(words) if {n - 1, n} - blanked
    )
