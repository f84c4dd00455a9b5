"""Records as JSON."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from oko.documents import as_json, document


@dataclass(frozen=True)
class Entry:
    seen_at: datetime | None = None
    kept_in: Path | None = None
    by_name: dict[str, int] = field(default_factory=dict)
    asked_by: str = field(default="", metadata={"alias": "from"})


@dataclass(frozen=True)
class Detail(Entry):
    inner_entries: list[Entry] = field(default_factory=list)


EMPTY = {"seenAt": None, "keptIn": None, "byName": {}, "from": ""}
MORNING = datetime(2026, 1, 31, 9, 0, 0, 123456, timezone(timedelta(hours=1)))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Entry(seen_at=MORNING), EMPTY | {"seenAt": "2026-01-31T08:00:00.123Z"}),
        (Entry(kept_in=Path("/work/shop")), EMPTY | {"keptIn": "/work/shop"}),
        (Entry(by_name={"not_done": 2**80}), EMPTY | {"byName": {"not_done": 2**80}}),
        (Entry(asked_by="\udc80"), EMPTY | {"from": "\udc80"}),
        ([Entry(), Detail(inner_entries=[Entry()])], [EMPTY, EMPTY | {"innerEntries": [EMPTY]}]),
        ({"plain_key": (Entry(),)}, {"plain_key": [EMPTY]}),
    ],
)
def test_fields_get_their_keys_and_data_stays_as_it_is(value, expected):
    assert document(value) == expected


def test_no_control_character_is_written_raw():
    assert as_json(Entry(asked_by="\x1b[2J\x9b")).endswith(r'"from": "\u001b[2J\u009b"}')
