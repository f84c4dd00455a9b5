"""Merging a read of a file into the events that its session already has."""

from contextlib import closing
from datetime import timedelta

import pytest

from oko.events import Event, EventType, Sender, StoredEvent
from oko.lake.likeness import alike
from oko.lake.timeline import LAKE, NATIVE, Known, KnownEvents, Timeline
from oko.masking import mask
from oko.refusals import Refusal
from support.transcripts import LONG_AGO

NEW, REPEAT = "new", "repeat"


def said(text, second=0, **fields):
    at = None if second is None else LONG_AGO + timedelta(seconds=second)
    return Event(**{"line": 1, "sender": Sender.OPERATOR, "text": text, "at": at} | fields)


def call(text, call_id):
    return said(text, type=EventType.TOOL_CALL, sender=Sender.AGENT, call_id=call_id)


def place(origin, events, stored=()):
    """Reads `events` from `origin`, after `stored` were read from the runtime's own file."""
    rows = [
        Known(
            rank=number,
            id=number,
            key=placed.key,
            position=placed.position,
            at=event.at and event.at.timestamp(),
            type=event.type.value,
            origin=NATIVE,
            steering="steering" in event.extra,
            source_id=1,
            line=number,
            aliases=0,
        )
        for number, (event, placed) in enumerate(
            zip(stored, place(NATIVE, stored)[0] if stored else (), strict=True), 1
        )
    ]

    def load(number):
        event = stored[number - 1]
        return StoredEvent(number, event.type, event.sender, event.text, call_id=event.call_id)

    with closing(KnownEvents()) as known:
        known.load(rows, [])
        timeline = Timeline(origin, known, load)
        return [timeline.place(event) for event in events], timeline.needs_renumbering


def outcomes(origin, events, stored):
    """For each event, the number of the stored one that it is, or NEW, or REPEAT."""
    placements, _ = place(origin, events, stored)
    return [REPEAT if p is None else p.known.id if p.known else NEW for p in placements]


A, B, C = said("A", 0), said("B", 10), said("C", 20)


@pytest.mark.parametrize(
    ("stored", "events", "expected"),
    [
        pytest.param([A, B], [A, B, C], [1, 2, NEW], id="grown"),
        pytest.param([A, B, C], [C], [3], id="shrunk"),
        pytest.param([A], [said("A", line=7)], [1], id="moved to another line"),
        pytest.param([A], [said("A!")], [NEW], id="reworded"),
        pytest.param([A], [said("A", 1)], [NEW], id="the same words later"),
        pytest.param([], [said("A", record_id="x")] * 2, [NEW, REPEAT], id="one id twice"),
        pytest.param([A], [A, A], [1, NEW], id="twice at one time, with no id"),
        pytest.param([said("A", None)] * 2, [said("A", None)] * 3, [1, 2, NEW], id="untimed"),
    ],
)
def test_a_file_that_is_read_again_adds_only_what_is_new(stored, events, expected):
    assert outcomes(NATIVE, events, stored) == expected


@pytest.mark.parametrize(
    ("stored", "events", "expected"),
    [
        pytest.param([A, B], [said("A", 2), said("B", 9)], [1, 2], id="within two seconds"),
        pytest.param([A], [said("A", 3)], [NEW], id="further off"),
        pytest.param([A], [said("Z")], [NEW], id="other words"),
        pytest.param([A], [said("A", None)], [1], id="untimed"),
        pytest.param([A, said("A", 1)], [said("A", 0.9)], [2], id="the nearest"),
        pytest.param([A], [A, said("A", 1)], [1, NEW], id="each stored one once"),
        pytest.param([said("A", extra={"steering": True})], [said("A", 600)], [1], id="steering"),
        pytest.param([call("ls", "x")], [call('{"command": "ls"}', "x")], [1], id="a call's id"),
        pytest.param([call("ls", "x")], [call("ls", "y")], [NEW], id="another call"),
        pytest.param([said("A b"), said("Ab")], [said("Ab")], [2], id="exact words win a tie"),
    ],
)
def test_the_lakes_record_of_a_stored_event_is_that_event(stored, events, expected):
    assert outcomes(LAKE, events, stored) == expected


def test_a_message_that_could_be_either_of_two_is_refused():
    with pytest.raises(Refusal, match="matches 2 different stored messages"):
        place(LAKE, [said("A b c")], [said("Ab c"), said("A bc")])


@pytest.mark.parametrize(
    ("second", "position", "needs_renumbering"),
    [(-5, 0, True), (5, 1, True), (15, 3, False)],
)
def test_a_new_event_takes_its_place_by_time(second, position, needs_renumbering):
    [placed], renumbers = place(NATIVE, [said("New", second)], [A, B])

    assert (placed.position, renumbers) == (position, needs_renumbering)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Sort  it\n", "Sort it", True),
        ("Sort it", "Sort it now", False),
        ("Use MASK here", "Use hunter2 here", True),
        ("Use MASK here", "Use hunter2 there, not", False),
        ("MASK and MASK end", "one and two end", True),
        ("MASK and MASK end", "one or two end", False),
        ("Use MASK here", "Use this MASK here", True),
        ("Use MASK here", "Drop MASK here", False),
    ],
)
def test_a_mask_matches_any_text(first, second, expected):
    marker = mask("ghp_" + "a1B2" * 9)
    first, second = (text.replace("MASK", marker) for text in (first, second))

    assert alike(first, second) == alike(second, first) == expected
