"""Files as they really are, in every format."""

import pytest

from oko.events import stored_text
from oko.lake import records
from support.transcripts import READERS, Codex, Kimi, Lake, operator_texts

pytestmark = pytest.mark.parametrize("writer", READERS)


@pytest.mark.parametrize(
    "saved",
    [
        pytest.param(lambda data: b"\xef\xbb\xbf" + data, id="byte-order mark"),
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), id="CRLF"),
        pytest.param(lambda data: data.replace(b"\n", b"\n\n \t\r\n"), id="blank lines"),
        pytest.param(bytes.rstrip, id="no last newline"),
    ],
)
def test_it_reads_the_same_however_it_was_saved(read, writer, saved):
    session = writer().turn("Zażółć").call("ls", "a.py").turn("Second")
    clean = [(e.sender, e.text, e.at) for e in read(session).events()]

    transcript = read(session, saved(session.data()))

    assert [(e.sender, e.text, e.at) for e in transcript.events()] == clean
    assert transcript.tally == records.Tally()


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        (rb"\ud83d", "\ufffd"),
        (rb"\u0000", "\ufffd"),
        (b"\x00", "\ufffd"),
        (b"\xff", "\ufffd"),
        ("\u2028\x85".encode(), "\u2028\x85"),
    ],
    ids=["lone surrogate", "escaped NUL", "raw NUL", "not UTF-8", "line separators"],
)
def test_an_odd_character_costs_only_itself(read, writer, written, stored):
    session = writer().turn("one ODD two")

    message, _ = read(session, session.data().replace(b"ODD", written)).events()

    assert (message.sender, stored_text(message)) == ("operator", f"one {stored} two")


def test_a_line_of_15_mb_is_read(read, writer):
    session = writer().call("cat big", "x" * 15_000_000).turn("Too much")

    assert operator_texts(read(session)) == ["Too much"]


def test_a_line_past_the_limit_is_refused_by_name(read, writer, monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE_BYTES", 2**20)
    transcript = read(writer().call("cat big", "x" * 3_000_000).turn("Too much"))

    assert operator_texts(transcript) == ["Too much"]
    assert [cause for _, cause in transcript.tally.rejections] == ["the line is longer than 1 MiB"]


def test_a_last_line_still_being_written_is_pending(read, writer):
    session = writer().turn("Whole")
    transcript = read(session, session.data() + b'{"type": "user", "text": "Hal')

    assert operator_texts(transcript) == ["Whole"]
    assert (transcript.tally.pending, transcript.tally.rejected) == (1, 0)


@pytest.mark.parametrize("ending", [b"\n", b"", b"\x00" * 9], ids=["own line", "glued", "zeros"])
def test_a_half_written_record_costs_only_itself(read, writer, ending):
    session = writer().turn("Before")
    first, line = session.data(), len(session.records) + 1
    rest = session.turn("After").data().removeprefix(first)
    transcript = read(session, first + b'{"type": "user", "a": {"b": "cu' + ending + rest)

    assert operator_texts(transcript) == ["Before", "After"]
    assert transcript.tally.rejections == [(line, "the line is not valid JSON")]


def test_unknown_records_are_counted_and_may_precede_the_header(read, writer):
    session = writer("named-inside").turn("Hello")
    session.records[:0] = [{"type": "hologram", "event_type": "hologram", "extra": {}}] * 2
    if writer is not Kimi:  # whose folder alone names the session
        session.session = "renamed"
    transcript = read(session)

    assert operator_texts(transcript) == ["Hello"]
    assert transcript.session_id.endswith("named-inside")
    assert transcript.tally.unknown_types == {"hologram": 2}


def test_a_missing_time_is_never_invented(read, writer):
    session = writer().turn("yes").turn("yes")
    for record in session.records:
        for key in ("timestamp", "time", "ts"):
            record.pop(key, None)

    said = [
        (event.text, event.at) for event in read(session).events() if event.sender == "operator"
    ]

    assert said == [("yes", None)] * 2


def test_the_files_order_stands_when_time_runs_backwards(read, writer):
    session = writer().turn("First")
    session.tick(-3600)

    first, _, second, _ = read(session.turn("Second")).events()

    assert (first.text, second.text) == ("First", "Second")
    assert second.at < first.at


def test_calls_keep_their_results_failures_models_and_directory(read, writer):
    failed = {Codex: {"code": 1}, Lake: {"is_error": True}}
    session = writer().call("make", "boom", **failed.get(writer, {"failed": True})).agent("Oh.")
    transcript = read(session)

    call, result, answer = transcript.events()

    assert (call.text, result.is_error, result.call_id) == ("make", True, call.call_id)
    assert result.text.endswith("boom")
    assert answer.model.endswith("-test")
    assert set(transcript.directories) == {"/work/shop"}
