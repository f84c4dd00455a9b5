"""What a masking rule is, and the pieces of pattern that rules share."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

# Each also matches as JSON writes it, even in a string inside a string.
QUOTE = r"""\\{0,7}["'`]"""
SPACE = r"(?:[ \t]|\\{1,4}t)"
NEWLINE = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"

_WORD_GOES_ON = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{2})(?<![\[\d][mK])")


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


class Rule(NamedTuple):
    cues: tuple[str, ...]
    """Literals, in any case, at which the rule is tried."""
    find: Callable[[str, int, list[Secret]], int]
    """Adds the secrets at a cue, and returns how far it read. To keep masking linear, it is not
    tried again before that place, and it reads only a bounded way beyond it."""


# Most commands mask little or nothing, and should not wait for every pattern to compile.
compiled = cache(re.compile)


def begins_word(text: str, at: int) -> bool:
    return not _WORD_GOES_ON.match(text, at)


def by_pattern(
    kind: str, cue: str, pattern: str, is_secret: Callable[[str], object] = bool
) -> Rule:
    """A rule for a pattern that starts at the cue, and whose group `secret` is masked."""

    def find(text: str, at: int, found: list[Secret]) -> int:
        if not (hit := compiled(pattern).match(text, at)):
            return at
        if hit["secret"] and is_secret(hit["secret"]):
            found.append(Secret(*hit.span("secret"), kind))
        return hit.end()

    return Rule((cue,), find)
