"""A text with parts replaced, which knows where each of its places was in the original."""

from bisect import bisect_right
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    new: str


class Edited:
    def __init__(self, original: str, edits: list[Edit]) -> None:
        """The edits are in order, and do not overlap."""
        self.original, self.edits = original, edits
        self._starts: list[int] = []
        pieces, done, shift = [], 0, 0
        for start, end, new in edits:
            pieces += [original[done:start], new]
            self._starts.append(start + shift)
            done, shift = end, shift + len(new) - (end - start)
        self.text = "".join(pieces) + original[done:]

    def source(self, start: int, end: int) -> tuple[int, int]:
        """The part of the original that became this part of the text."""
        return self._source_of(start)[0], self._source_of(end - 1)[1]

    def image(self, start: int, end: int) -> str:
        """What this part of the original became."""
        return self.text[self._image_of(start)[0] : self._image_of(end - 1)[1]]

    def _source_of(self, at: int) -> tuple[int, int]:
        number = bisect_right(self._starts, at) - 1
        if number < 0:
            return at, at + 1
        start, end, new = self.edits[number]
        past = at - self._starts[number] - len(new)
        return (start, end) if past < 0 else (end + past, end + past + 1)

    def _image_of(self, at: int) -> tuple[int, int]:
        number = bisect_right(self.edits, at, key=lambda edit: edit.start) - 1
        if number < 0:
            return at, at + 1
        start, edit = self._starts[number], self.edits[number]
        end, past = start + len(edit.new), at - edit.end
        return (start, end) if past < 0 else (end + past, end + past + 1)
