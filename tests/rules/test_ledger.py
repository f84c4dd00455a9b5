"""Which task carries a message, and what a task's verdict rests on."""

from dataclasses import replace
from datetime import timedelta

import pytest

from oko.ledger import Entry, requests_by_message, verdict_subjects
from support.transcripts import LONG_AGO

KINDS = {"t": "task", "s": "steering", "c": "correction", "r": "remark", "?": None}


def session(letters, key="a", start=LONG_AGO):
    """A message for each letter, named a1, a2 and so on. "H" is a held task, read as a remark."""
    return [
        Entry(
            message_id=f"{key}{ordinal}",
            session_key=key,
            ordinal=ordinal,
            at=start and start + timedelta(minutes=ordinal),
            kind="remark" if letter == "H" else KINDS[letter],
            has_task=letter in "tH",
            is_held=letter == "H",
            is_marked=False,
            is_linked=False,
        )
        for ordinal, letter in enumerate(letters, 1)
    ]


def subjects(entries, linked=(), work=(), one_offs=()):
    return list(verdict_subjects(entries, {"a1": list(linked)}, dict(work), dict(one_offs)))


@pytest.mark.parametrize(
    ("letters", "carried"),
    [
        ("", {}),
        ("rs", {}),
        ("rts", {"a2": "a2", "a3": "a2"}),
        ("tctr", {"a1": "a1", "a2": "a1", "a3": "a3", "a4": "a3"}),
        ("t?s", {"a1": "a1", "a3": "a1"}),
        ("tHs", {"a1": "a1", "a2": "a2", "a3": "a2"}),
    ],
)
def test_a_read_message_is_carried_by_the_last_task_before_it(letters, carried):
    assert requests_by_message(session(letters)) == carried


@pytest.mark.parametrize(
    ("letters", "expected"),
    [
        ("rs", []),
        ("t", [("a1", "a1", [], [], True)]),
        ("rtcs", [("a2", "a4", [], ["a3"], True)]),
        ("tctsc", [("a1", "a2", ["a3", "a4"], ["a2"], False), ("a3", "a5", [], ["a5"], True)]),
    ],
)
def test_a_verdict_rests_on_its_own_messages_and_two_later_ones(letters, expected):
    assert [
        (t.key, t.about["last"], t.about["later"], t.about["corrections"], t.is_open)
        for t in subjects(session(letters))
    ] == expected


@pytest.mark.parametrize(
    ("letters", "waiting"),
    [("ts", [False]), ("t?", [True]), ("?t", [False]), ("tt?", [False, True])],
)
def test_a_verdict_waits_while_one_of_its_messages_is_unread(letters, waiting):
    assert [bool(subject.waits_for) for subject in subjects(session(letters))] == waiting


@pytest.mark.parametrize(
    ("link", "linked", "later"),
    [
        pytest.param(session("c", "b", LONG_AGO + timedelta(1))[0], ["b1"], ["a3"], id="later"),
        pytest.param(session("c", "b", LONG_AGO - timedelta(1))[0], [], ["a3"], id="earlier"),
        pytest.param(session("c", "b", None)[0], [], ["a3"], id="undated"),
        pytest.param(session("tst")[1], [], ["a3"], id="its own"),
        pytest.param(session("tst")[2], ["a3"], [], id="the next task's"),
    ],
)
def test_a_linked_message_counts_once_and_only_after_the_request(link, linked, later):
    about = subjects(session("tst"), [link])[0].about

    assert (about["linked"], about["later"]) == (linked, later)
    assert about["corrections"] == [name for name in linked if name == "b1"]


@pytest.mark.parametrize(
    ("letters", "changes", "is_asked_again"),
    [
        ("tsts", {}, False),
        ("trts", {}, False),
        ("tstss", {}, False),
        ("tsts", {"work": {"a3": "more"}}, False),
        ("tsts", {"one_offs": {"a3": [(1, "ran")]}}, False),
        ("tcts", {}, True),
        ("tsss", {}, True),
        ("tsts", {"work": {"a2": "more"}}, True),
        ("tsts", {"one_offs": {"a2": [(1, "ran")]}}, True),
        ("tsts", {"linked": session("c", "b", LONG_AGO + timedelta(1))}, True),
    ],
)
def test_a_fingerprint_changes_only_with_the_tasks_own_evidence(letters, changes, is_asked_again):
    before, after = subjects(session("tsts"))[0], subjects(session(letters), **changes)[0]

    assert (before.fingerprint != after.fingerprint) == is_asked_again


def test_the_operators_mark_retires_the_verdict():
    first, second = session("tt")

    assert [t.retired for t in subjects([replace(first, is_marked=True), second])] == [True, False]
