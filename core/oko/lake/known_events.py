"""What a merge remembers of a session. It spills to a temporary file, so any size will do."""

import sqlite3
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple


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


_KEYS_IN_MEMORY = 50_000
_SCHEMA = f"""
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -32000;
    CREATE TABLE known (rank INTEGER PRIMARY KEY, {", ".join(Known._fields[1:])}, met DEFAULT 0);
    CREATE TABLE keys (key INTEGER PRIMARY KEY, rank);
    CREATE TABLE given (key INTEGER PRIMARY KEY);
"""
_SELECT = f"SELECT {', '.join(f'known.{name}' for name in Known._fields)} FROM known"


class KnownEvents:
    def __init__(self) -> None:
        self._given: set[int] = set()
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
        """`stored` holds rows of `Known`; `aliases`, pairs of a key and its event's id."""
        slots = ", ".join("?" * len(Known._fields))
        run, run_many = self._tables.execute, self._tables.executemany
        self.count = run_many(f"INSERT INTO known VALUES ({slots}, 0)", stored).rowcount
        run("INSERT OR IGNORE INTO keys SELECT key, rank FROM known ORDER BY key")
        run("CREATE INDEX by_id ON known (id)")
        run("CREATE INDEX by_time ON known (type, at)")
        run_many("INSERT OR IGNORE INTO keys SELECT ?, rank FROM known WHERE id = ?", aliases)

    def is_first_sight(self, key: int) -> bool:
        """Whether this read has not given the key before."""
        if key in self._given:
            return False
        if len(self._given) < _KEYS_IN_MEMORY:
            self._given.add(key)
            return True
        return bool(self._tables.execute("INSERT OR IGNORE INTO given VALUES (?)", (key,)).rowcount)

    def with_key(self, key: int) -> Known | None:
        found = self._select("JOIN keys USING (rank) WHERE keys.key = ?", key) if self.count else []
        return found[0] if found else None

    def at_rank(self, rank: int) -> Known:
        return self._select("WHERE rank = ?", rank)[0]

    def unmet_by_rank(self, kind: str, first: int, last: int) -> list[Known]:
        return self._select(
            "WHERE rank BETWEEN ? AND ? AND +type = ? AND NOT met", first, last, kind
        )

    def unmet_by_time(self, kind: str, first: float, last: float) -> list[Known]:
        return self._select("WHERE type = ? AND at BETWEEN ? AND ? AND NOT met", kind, first, last)

    def meet(self, known: Known) -> None:
        self._tables.execute("UPDATE known SET met = 1 WHERE rank = ?", (known.rank,))

    def has_origin(self, origin: str) -> bool:
        return bool(self._select("WHERE origin = ? LIMIT 1", origin))

    def has_unmet(self, source_id: int) -> bool:
        return bool(
            self.count and self._select("WHERE source_id = ? AND NOT met LIMIT 1", source_id)
        )

    def _select(self, clauses: str, *values: object) -> list[Known]:
        return list(map(Known._make, self._tables.execute(f"{_SELECT} {clauses}", values)))
