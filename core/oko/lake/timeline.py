"""Merging one read of a file into the events that its session already has.

Each incoming event is one that this kind of source gave before, the other source's record of a
stored one, or new.
"""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from oko.events import Event, EventType, Sender, StoredEvent, stored_text
from oko.lake.likeness import alike
from oko.refusals import Refusal

NATIVE, LAKE = "native", "lake"

_NEAR_SECONDS = 2.0
_SAME_SECONDS = 0.005
# The Lake dates a steering message by its delivery, which waits for the running turn.
_STEERING_SECONDS = 3600.0
_UNTIMED_REACH = 50


class Known(NamedTuple):
    """What is needed of a stored event to place others around it."""

    rank: int
    """Its place in the session, from 1 and without gaps."""
    id: int
    key: int
    position: int
    at: float | None
    type: str
    origin: str
    steering: bool
    source_id: int
    line: int
    aliases: int
    content: str = ""
    """A summary of how it was read."""


_KEYS_IN_MEMORY = 50_000
_SCHEMA = f"""
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE known (rank INTEGER PRIMARY KEY, {", ".join(Known._fields[1:])},
                        matched DEFAULT 0);
    CREATE TABLE keys (key INTEGER PRIMARY KEY, rank);
    CREATE TABLE seen (key INTEGER PRIMARY KEY);
"""
_SELECT = f"SELECT {', '.join(f'known.{name}' for name in Known._fields)} FROM known"


class KnownEvents:
    """An index of a session's stored events. It spills to a temporary file, to bound memory."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self.count = 0

    @cached_property
    def _tables(self) -> sqlite3.Connection:
        tables = sqlite3.connect("")
        tables.executescript(_SCHEMA)
        return tables

    def close(self) -> None:
        if "_tables" in vars(self):
            self._tables.close()

    def load(
        self, stored: Iterable[tuple[object, ...]], aliases: Iterable[tuple[int, ...]]
    ) -> None:
        """Indexes `stored`, rows of `Known`, and `aliases`, pairs of a key and an event's id."""
        slots = ", ".join("?" * len(Known._fields))
        run, run_many = self._tables.execute, self._tables.executemany
        self.count = run_many(f"INSERT INTO known VALUES ({slots}, 0)", stored).rowcount
        run("INSERT OR IGNORE INTO keys SELECT key, rank FROM known ORDER BY key")
        run("CREATE INDEX by_id ON known (id)")
        run("CREATE INDEX by_time ON known (type, at)")
        run_many("INSERT OR IGNORE INTO keys SELECT ?, rank FROM known WHERE id = ?", aliases)

    def add_if_unseen(self, key: int) -> bool:
        """Records the key, and returns whether it is new to this read."""
        if key in self._seen:
            return False
        if len(self._seen) < _KEYS_IN_MEMORY:
            self._seen.add(key)
            return True
        return bool(self._tables.execute("INSERT OR IGNORE INTO seen VALUES (?)", (key,)).rowcount)

    def with_key(self, key: int) -> Known | None:
        found = self._select("JOIN keys USING (rank) WHERE keys.key = ?", key) if self.count else []
        return found[0] if found else None

    def at_rank(self, rank: int) -> Known:
        return self._select("WHERE rank = ?", rank)[0]

    def unmatched_by_rank(self, kind: str, first: int, last: int) -> list[Known]:
        return self._select(
            "WHERE rank BETWEEN ? AND ? AND +type = ? AND NOT matched", first, last, kind
        )

    def unmatched_by_time(self, kind: str, first: float, last: float) -> list[Known]:
        return self._select(
            "WHERE type = ? AND at BETWEEN ? AND ? AND NOT matched", kind, first, last
        )

    def mark_matched(self, known: Known) -> None:
        self._tables.execute("UPDATE known SET matched = 1 WHERE rank = ?", (known.rank,))

    def has_origin(self, origin: str) -> bool:
        return bool(self._select("WHERE origin = ? LIMIT 1", origin))

    def unmatched_of(self, source_id: int, origin: str) -> dict[int, int]:
        """Maps each event that the read left out to its file: this one, or one that it copies."""
        query = """
            SELECT id, source_id FROM known WHERE NOT matched AND origin = ?
              AND source_id IN (SELECT ? UNION SELECT source_id FROM known WHERE matched)
        """
        return dict(self._tables.execute(query, (origin, source_id))) if self.count else {}

    def _select(self, clauses: str, *values: object) -> list[Known]:
        return list(map(Known._make, self._tables.execute(f"{_SELECT} {clauses}", values)))


@dataclass(frozen=True, slots=True)
class Placement:
    key: int
    position: int
    known: Known | None = None
    """The stored event that this is; None when it is new."""
    is_new_alias: bool = False
    has_moved: bool = False
    """It now follows an event that it was stored before."""


def digest(*parts: object) -> int:
    """Hashes the parts to 64 bits, which Postgres can keep as a bigint."""
    data = "\x1f".join(map(str, parts)).encode("utf-8", "surrogatepass")
    return int.from_bytes(hashlib.sha256(data).digest()[:8], signed=True)


class Repeats(Struct):
    """How often a read has given each event that has no id: with no time, and at the latest."""

    untimed: dict[int, int] = {}
    tied: dict[int, int] = {}
    tied_at: datetime | None = None


class Timeline:
    def __init__(
        self,
        origin: str,
        stored: KnownEvents,
        load: Callable[[int], StoredEvent],
        repeats: Repeats | None = None,
    ) -> None:
        self._origin, self._stored, self._load = origin, stored, load
        self._repeats = repeats or Repeats()
        self._passed = 0
        self._end = stored.at_rank(stored.count).position if stored.count else 0
        self._growing: int | None = None
        self.needs_renumbering = False

    def append_to(self, source_id: int, *, is_resumed: bool) -> None:
        """Says that the file has only grown. A resumed read follows the first stored event."""
        self._growing = source_id
        if is_resumed:
            self._stored.add_if_unseen((first := self._stored.at_rank(1)).key)
            self._stored.mark_matched(first)
            self._passed = 1

    def place(self, event: Event) -> Placement | None:
        """Where the event belongs, or None if this read has already given it."""
        key = self._key(event)
        if not self._stored.add_if_unseen(key):
            return None
        known = self._stored.with_key(key)
        is_new_alias = known is None
        if known is None and self._alignable:
            known = self._align(event)
        if known is None:
            return Placement(key, self._new_position(event))
        self._stored.mark_matched(known)
        if known.source_id == self._growing and known.rank < self._passed:
            return Placement(key, self._new_position(event), known, has_moved=True)
        self._passed = known.rank
        return Placement(key, known.position, known, is_new_alias)

    def _key(self, event: Event) -> int:
        """Hashes the event without its line number, so that the key survives a file's rewrite."""
        key = digest(self._origin, event.type, event.at, event.record_id, event.call_id, event.text)
        if event.record_id:
            return key
        repeats = self._repeats
        if event.at and event.at != repeats.tied_at:
            repeats.tied_at, repeats.tied = event.at, {}
        # With no id, equal words at one time, or at none, are separate turns.
        counts = repeats.tied if event.at else repeats.untimed
        counts[key] = counts.get(key, 0) + 1
        return digest(key, counts[key])

    def _new_position(self, event: Event) -> int:
        stored, at = self._stored, event.at.timestamp() if event.at else None
        while self._passed < stored.count and at is not None:
            following = stored.at_rank(self._passed + 1)
            # What the last read gave early, as the file ended, is still to come in this one.
            is_to_come = following.source_id == self._growing
            if is_to_come or (following.at is not None and following.at >= at):
                break
            self._passed += 1
        if self._passed == stored.count:
            self._end += 1
            return self._end
        # It shares its predecessor's position and follows it by id until they are renumbered.
        self.needs_renumbering = True
        return stored.at_rank(self._passed).position if self._passed else 0

    @cached_property
    def _alignable(self) -> bool:
        return bool(self._stored.count) and (self._origin == LAKE or self._stored.has_origin(LAKE))

    def _align(self, event: Event) -> Known | None:
        matches: list[tuple[float, Known, str]] = []
        for distance, known in sorted(self._candidates(event)):
            if matches and distance > matches[0][0]:
                break
            stored = self._load(known.id)
            if self._is_same(event, known, stored):
                matches.append((distance, known, stored.text))
        if event.sender is Sender.OPERATOR and len({text for *_, text in matches}) > 1:
            exact = [match for match in matches if match[2] == stored_text(event)]
            if not exact:
                raise Refusal(
                    f"the message on line {event.line} matches {len(matches)} different stored "
                    "messages of the same time, and Oko will not guess which it is"
                )
            matches = exact
        return matches[0][1] if matches else None

    def _candidates(self, event: Event) -> list[tuple[float, Known]]:
        """Stored events that this one could be, each with its distance in seconds."""
        stored, at = self._stored, event.at.timestamp() if event.at else None
        upcoming = stored.unmatched_by_rank(
            event.type, self._passed + 1, self._passed + _UNTIMED_REACH
        )
        nearby = [(_NEAR_SECONDS, known) for known in upcoming if at is None or known.at is None]
        if at is not None:
            reach = _STEERING_SECONDS if event.sender is Sender.OPERATOR else _NEAR_SECONDS
            timed = stored.unmatched_by_time(event.type, at - reach, at + reach)
            nearby += [(abs((known.at or 0) - at), known) for known in timed]
        return [(distance, k) for distance, k in nearby if self._could_be(event, k, distance)]

    def _could_be(self, event: Event, known: Known, distance: float) -> bool:
        if known.aliases and known.origin != self._origin and event.sender is Sender.OPERATOR:
            return distance <= _SAME_SECONDS
        if known.origin == self._origin or known.aliases:
            # Only the Lake gives an event again in other words, after it has been upgraded.
            return self._origin == LAKE and distance <= _SAME_SECONDS
        return distance <= _NEAR_SECONDS or known.steering or event.extra.get("steering") is True

    def _is_same(self, event: Event, known: Known, stored: StoredEvent) -> bool:
        if event.type in (EventType.TOOL_CALL, EventType.TOOL_RESULT):
            if not alike(event.call_id or "", stored.call_id or ""):
                return False
            # The two sources write a call's input and output differently, and early Lakes left
            # some inputs out; its id is enough.
            if known.origin != self._origin or not (stored.text and event.text):
                return True
        if known.aliases and known.origin != self._origin and stored.sender is Sender.OPERATOR:
            return event.sender is Sender.OPERATOR  # this source gave it before, in other words
        return alike(stored_text(event), stored.text)
