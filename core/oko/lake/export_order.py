"""An export lists rows that share a time in hash order. This puts them back in a sensible one."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from oko.fields import Record, fields_of, name_of, text_of
from oko.lake.likeness import alike, has_gaps

Row = tuple[int, Record]

# Some runtimes give a whole conversation one time; its order is lost, and memory need not be.
_TIES_AT_ONCE = 200
_RANKS = {"meta": 0, "tool_result": 1, "user": 2, "assistant": 3, "tool_call": 4}
_RESULT_OF_TIED_CALL = 5


def call_id_of(row: Record) -> str | None:
    extra = fields_of(row.get("extra"))
    return name_of(extra.get("tool_use_id") or extra.get("call_id") or extra.get("tool_call_id"))


def in_source_order(rows: Iterable[Row]) -> Iterator[Row]:
    for _, tied in groupby(rows, key=lambda row: text_of(row[1].get("ts"))):
        while group := list(islice(tied, _TIES_AT_ONCE)):
            yield from group if len(group) == 1 else _ordered(_without_remasked(group))


def _ordered(group: list[Row]) -> list[Row]:
    calls = {call_id_of(row) for _, row in group if row.get("event_type") == "tool_call"}

    def rank(numbered: Row) -> int:
        kind = text_of(numbered[1].get("event_type"))
        if kind == "tool_result" and call_id_of(numbered[1]) in calls:
            return _RESULT_OF_TIED_CALL
        return _RANKS.get(kind, 0)

    return sorted(group, key=rank)


def _without_remasked(group: list[Row]) -> list[Row]:
    """A replay after the Lake's masking changed stores one event twice, masked two ways."""
    kept: list[Row] = []
    for numbered in group:
        if not any(_remasked(numbered[1], other) for _, other in kept):
            kept.append(numbered)
    return kept


def _remasked(row: Record, other: Record) -> bool:
    if row.get("event_type") != other.get("event_type") or call_id_of(row) != call_id_of(other):
        return False
    first, second = text_of(row.get("text")), text_of(other.get("text"))
    return has_gaps(first) != has_gaps(second) and alike(first, second)
