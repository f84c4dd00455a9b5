"""Which messages open a task, which task carries the others, and which id a finding keeps."""

import pytest

from oko.evidence import Span, same_places
from oko.faults import Incident, same_incident
from oko.ledger import Entry, task_key, tasks_by_message

ENTRIES = {
    "t": {"kind": "task"},
    "s": {"kind": "steering"},
    "r": {"kind": "remark"},
    "?": {"kind": None},
    "H": {"kind": "remark", "is_held": True},
    "R": {"kind": "remark", "is_request": True},
    "U": {"kind": None, "is_request": True},
    "K": {"kind": "remark", "is_request": True, "is_read_by_hand": True},
    "T": {"kind": "task", "is_read_by_hand": True},
}


def session(words):
    """A message for each word. "t1" was read as a task, and continues that of message 1."""
    return [
        Entry(str(n), "a", n, None, continues=word[1:] and f"task-{word[1:]}", **ENTRIES[word[0]])
        for n, word in enumerate(words.split(), 1)
    ]


@pytest.mark.parametrize(
    ("words", "carriers"),
    [
        ("", ""),
        ("r s", "--"),
        ("r t s", "-22"),
        ("t s t r", "1133"),
        ("t ? s", "1-1"),
        ("t H s", "122"),
        pytest.param("t t1 s", "111", id="folded"),
        pytest.param("t t s1 s", "1211", id="back to an earlier request"),
        pytest.param("t t1 t2", "111", id="folded into a folded one"),
        pytest.param("t9 s", "99", id="folded into another session's"),
        pytest.param("t R s U", "1224", id="missed by the reading"),
        pytest.param("t ?1", "11", id="reviewed and unread"),
        pytest.param("t R1", "12", id="continues one and opens one"),
        pytest.param("t H1 T1", "123", id="a mark or a kind outranks a fold"),
        pytest.param("t K s2", "111", id="a kind outranks a request"),
    ],
)
def test_each_message_is_carried_by_its_request(words, carriers):
    entries = session(words)

    carried = tasks_by_message(entries)

    assert "".join(carried.get(entry.message_id, "-")[-1] for entry in entries) == carriers


def test_only_a_later_request_of_a_message_has_a_suffix():
    assert [task_key("ab", number) for number in (1, 2)] == ["ab", "ab-2"]


def span(event, start=0, length=10):
    return Span(event, start, "x" * length)


@pytest.mark.parametrize(
    ("found", "keys"),
    [
        ([span(1, 20), span(1)], ["b", "a"]),
        ([span(1, 25, 2)], ["b"]),
        ([span(1, 10)], [None]),
        ([span(2)], [None]),
        ([span(1, 8, 10), span(1)], [None, "a"]),
        ([span(1, 0, 30), span(1, 0, 30)], ["a", "b"]),
    ],
)
def test_a_finding_takes_the_key_of_the_one_that_quoted_most_of_its_words(found, keys):
    assert same_places({"a": span(1), "b": span(1, 20)}, found) == keys


@pytest.mark.parametrize(
    ("window", "stands", "act", "complaint", "is_same"),
    [
        pytest.param(None, True, span(1, 5), None, True, id="the same act"),
        pytest.param(None, True, span(3), span(2, 5), True, id="the same complaint"),
        pytest.param(None, True, span(1, 50), span(2, 50), True, id="the same two events"),
        pytest.param(None, True, span(1, 50), None, False, id="another claim of one answer"),
        pytest.param(None, False, span(1), span(2), False, id="taken back"),
        pytest.param(7, False, span(1, 50), None, True, id="its own window, in other words"),
        pytest.param(7, True, span(3), span(4), False, id="its own window, another act"),
    ],
)
def test_one_incident_is_told_from_another(window, stands, act, complaint, is_same):
    known = Incident(1, "defect-1", window, stands, span(1), span(2))

    assert (same_incident([known], act, complaint, 7) == known) == is_same
