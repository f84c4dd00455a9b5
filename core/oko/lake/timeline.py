"""Merging one read of a file into the events that its session already has.

A source adds events and never removes or rewrites one. Each incoming event is one that this kind
of source gave before, the other source's record of a stored one, or new.
"""

import hashlib
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from oko.events import Event, EventType, Sender, StoredEvent, stored_text
from oko.lake.likeness import alike
from oko.refusals import Refusal

NATIVE, LAKE = "native", "lake"

_NEAR_SECONDS = 2.0
_SAME_SECONDS = 0.005
# The Lake dates a steering message by its delivery, which waits for the running turn.
_STEERING_SECONDS = 3600.0
_UNTIMED_REACH = 50


@dataclass(slots=True)
class Known:
    """What is needed of a stored event to place others around it."""

    id: int
    position: int
    at: float | None
    type: str
    origin: str
    steering: bool
    in_both: bool = False
    met: bool = False


@dataclass(frozen=True, slots=True)
class Placement:
    key: int
    position: int
    known: Known | None = None
    """The stored event that this is; None when it is new."""
    is_new_alias: bool = False


def digest(*parts: object) -> int:
    """64 bits that Postgres can keep as a bigint."""
    data = "\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)


class Timeline:
    def __init__(
        self,
        origin: str,
        stored: list[Known],
        indexes: dict[int, int],
        load: Callable[[int], StoredEvent],
    ) -> None:
        """`stored` is in order, and `indexes` finds an event in it by any of its keys."""
        self._origin, self._stored, self._indexes, self._load = origin, stored, indexes, load
        self._passed = 0
        self._end = stored[-1].position if stored else 0
        self._seen: set[int] = set()
        self._untimed: Counter[int] = Counter()
        self._tied: Counter[int] = Counter()
        self._tied_at: datetime | None = None
        self.needs_renumbering = False

    def place(self, event: Event) -> Placement | None:
        """Where the event belongs, or None if this read has already given it."""
        key = self._key(event)
        if key in self._seen:
            return None
        self._seen.add(key)
        index = self._indexes.get(key)
        is_new_alias = index is None
        if index is None and self._alignable:
            index = self._align(event)
        if index is None:
            return Placement(key, self._new_position(event))
        known = self._stored[index]
        known.met = True
        self._passed = index + 1
        return Placement(key, known.position, known, is_new_alias)

    def _key(self, event: Event) -> int:
        """Line numbers are no part of it, so an event keeps its key when its file is rewritten."""
        key = digest(self._origin, event.type, event.at, event.record_id, event.call_id, event.text)
        if event.record_id:
            return key
        if event.at and event.at != self._tied_at:
            self._tied_at, self._tied = event.at, Counter()
        # With no id, equal words at one time, or at none, are separate turns.
        repeats = self._tied if event.at else self._untimed
        repeats[key] += 1
        return digest(key, repeats[key])

    def _new_position(self, event: Event) -> int:
        at = event.at.timestamp() if event.at else None
        while self._passed < len(self._stored) and at is not None:
            following = self._stored[self._passed]
            if following.at is not None and following.at >= at:
                break
            self._passed += 1
        if self._passed == len(self._stored):
            self._end += 1
            return self._end
        # It shares its predecessor's position and follows it by id until they are renumbered.
        self.needs_renumbering = True
        return self._stored[self._passed - 1].position if self._passed else 0

    @cached_property
    def _alignable(self) -> bool:
        return any(LAKE in (self._origin, known.origin) for known in self._stored)

    @cached_property
    def _by_time(self) -> list[tuple[float, int]]:
        return sorted((k.at, index) for index, k in enumerate(self._stored) if k.at is not None)

    def _align(self, event: Event) -> int | None:
        matches: list[tuple[float, int, str]] = []
        for distance, index in sorted(self._candidates(event)):
            if matches and distance > matches[0][0]:
                break
            stored = self._load(self._stored[index].id)
            if self._is_same(event, self._stored[index], stored):
                matches.append((distance, index, stored.text))
        if event.sender is Sender.OPERATOR and len({text for *_, text in matches}) > 1:
            exact = [match for match in matches if match[2] == stored_text(event)]
            if not exact:
                raise Refusal(
                    f"the message on line {event.line} matches {len(matches)} different stored "
                    "messages of the same time, and Oko will not guess which it is"
                )
            matches = exact
        return matches[0][1] if matches else None

    def _candidates(self, event: Event) -> list[tuple[float, int]]:
        """Stored events that this one could be, each with its distance in seconds."""
        at = event.at.timestamp() if event.at else None
        upcoming = range(self._passed, min(len(self._stored), self._passed + _UNTIMED_REACH))
        nearby = [
            (_NEAR_SECONDS, index)
            for index in upcoming
            if at is None or self._stored[index].at is None
        ]
        if at is not None:
            reach = _STEERING_SECONDS if event.sender is Sender.OPERATOR else _NEAR_SECONDS
            first = bisect_left(self._by_time, (at - reach, 0))
            last = bisect_right(self._by_time, (at + reach, len(self._stored)))
            nearby += [(abs(time - at), index) for time, index in self._by_time[first:last]]
        return [pair for pair in nearby if self._could_be(event, self._stored[pair[1]], pair[0])]

    def _could_be(self, event: Event, known: Known, distance: float) -> bool:
        if known.met or known.type != event.type:
            return False
        if known.origin == self._origin or known.in_both:
            # Only the Lake gives an event again in other words, after its masking has changed.
            return self._origin == LAKE and distance <= _SAME_SECONDS
        return distance <= _NEAR_SECONDS or known.steering or event.extra.get("steering") is True

    def _is_same(self, event: Event, known: Known, stored: StoredEvent) -> bool:
        if event.type in (EventType.TOOL_CALL, EventType.TOOL_RESULT):
            if not alike(event.call_id or "", stored.call_id or ""):
                return False
            # The two sources write a call's input and output differently; its id is enough.
            if known.origin != self._origin:
                return True
        return alike(stored_text(event), stored.text)
