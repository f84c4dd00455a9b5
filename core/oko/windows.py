"""Cutting a session into the windows that it is reviewed in."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from oko.events import EventType, Sender
from oko.questions.narrative import Line

_PARTIES = (Sender.OPERATOR, Sender.AGENT, Sender.TOOL)


def window_ends(lines: Iterable[Line], tokens: int) -> list[int]:
    """Returns the id of each window's last event. Only a turn that fills a window is split."""
    ends: list[int] = []
    room = 0
    for last_id, size, has_words in _turns(lines, tokens):
        if ends and (size <= room or not has_words):
            ends[-1], room = last_id, room - size
        elif has_words:  # a lone `/exit` is not worth a call
            ends.append(last_id)
            room = tokens - size
    return ends


def _turns(lines: Iterable[Line], tokens: int) -> Iterator[tuple[int, int, bool]]:
    """Yields each turn, or piece of one: its last event, its size, and whether anyone spoke."""
    last_id, size, has_words = 0, 0, False
    for line, following in pairwise(chain(lines, [None])):
        assert line
        event = line.step.event
        is_full = size + line.tokens > tokens and event.type is not EventType.TOOL_RESULT
        # A slash command stands before its arguments, and belongs with them.
        opening = following if following and line.tags.get("did") == "slash command" else line
        if has_words and (is_full or opening.step.event.sender is Sender.OPERATOR):
            yield last_id, size, has_words
            size, has_words = 0, False
        last_id, size = event.id, size + line.tokens
        has_words |= event.sender in _PARTIES
    if size:
        yield last_id, size, has_words
