"""Gemini CLI, OpenCode, Copilot CLI and Cursor."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oko.events import EventType, Sender, stored_text
from oko.lake.discovery import discover_roots, source_file
from oko.lake.native.opencode import snapshot
from oko.refusals import Refusal
from readers.test_any_input import any_json, slots
from support.more_transcripts import (
    MORE_READERS,
    Copilot,
    Cursor,
    Gemini,
    GeminiDocument,
    OpenCode,
)
from support.resuming import assert_resumes_alike
from support.transcripts import LONG_AGO, operator_texts

WITH_RESULTS = [Gemini, GeminiDocument, OpenCode, Copilot]


@pytest.fixture
def opened(tmp_path):
    return lambda session: MORE_READERS[type(session)](session.write(tmp_path))


def said(transcript):
    return [(e.sender.value, e.text) for e in transcript.events() if e.type is EventType.USER]


@pytest.mark.parametrize("writer", MORE_READERS)
def test_a_field_of_any_type_costs_at_most_its_own_record(opened, writer):
    @settings(max_examples=150, deadline=None)
    @given(st.data(), any_json)
    def check(data, value):
        session = writer().user("First").call("ls", "a.py").agent("Done.")
        node, key = data.draw(st.sampled_from([s for r in session.records for s in slots(r)]))
        node[key] = value
        events = opened(session.turn("Last")).events()
        assert [stored_text(event) for event in events][-2:] == ["Last", "Done."]

    check()


@pytest.mark.parametrize("writer", MORE_READERS)
def test_whatever_the_operator_typed_comes_back_whole(opened, writer):
    @settings(deadline=None)
    @given(st.lists(st.text(min_size=1).map(lambda text: f"a{text}z"), max_size=4))
    def check(messages):
        session = writer()
        for words in messages:
            session.turn(words)
        assert operator_texts(opened(session)) == messages

    check()


@pytest.mark.parametrize("writer", [Gemini, GeminiDocument, Copilot, Cursor])
def test_a_file_cut_anywhere_reads_as_the_start_of_the_whole(tmp_path, writer):
    session, reader = writer().turn("Zażółć").call("ls").turn("Second"), MORE_READERS[writer]
    whole, events = session.data(), list(reader(session.write(tmp_path)).events())

    @given(st.integers(0, len(whole)))
    def check(length):
        transcript = reader(session.write(tmp_path, whole[:length]))
        early = list(transcript.events())
        assert early == events[: len(early)]
        assert transcript.tally.rejected == 0

    check()


@pytest.mark.parametrize("writer", [Copilot, Cursor])
def test_a_read_resumes_after_any_line(tmp_path, writer):
    session = writer().turn("One").call("make", "no", failed=True).turn("One").call("ls")

    assert assert_resumes_alike(MORE_READERS[writer], session.write(tmp_path)) > 5


@pytest.mark.parametrize("writer", WITH_RESULTS)
def test_a_commands_exit_code_decides_its_outcome(opened, writer):
    session = writer().user("Build").call("make", "no rule", failed=True)
    transcript = opened(session.call("cat log", "Exit Code: 1\n<exited with exit code 1>\nend"))

    _, call, failure, _, success = transcript.events()

    assert (call.text, call.model, call.call_id) == ("make", "agent-test", failure.call_id)
    assert (failure.is_error, success.is_error) == (True, False)
    assert "no rule" in failure.text.splitlines()
    assert not transcript.tally.unknown_types


@pytest.mark.parametrize("writer", [Gemini, OpenCode, Cursor])
def test_a_subagent_joins_its_parent_and_types_nothing(opened, writer):
    transcript = opened(writer("helper", parent="s-1").turn("Look at the cart"))

    assert (transcript.session_id, transcript.is_subagent) == ("s-1", True)
    assert {(e.sender, e.sidechain) for e in transcript.events()} == {(Sender.AGENT, True)}


def test_gemini_tells_typed_words_from_what_it_adds(opened):
    pasted = [{"text": "\n--- Content from referenced files ---"}, {"text": "x = 1"}]
    steering = "User steering update:\n<user_input>\nUse tabs\n</user_input>\nInternal: replan"
    session = Gemini().user("<session_context>\nLinux\n</session_context>")
    session.user([{"text": "Read @a.py"}, *pasted])
    session.user("A long template", displayContent=[{"text": "Review it"}])
    session.user([{"text": steering}, {"functionResponse": {}}]).user("System: Please continue.")
    session.tool("ask_user", {}, json.dumps({"answers": {"0": "Blue"}}))
    plan = "Plan rejected. User feedback: Smaller\n\nThe plan is stored at: p.md"
    session.tool("exit_plan_mode", {}, plan).raw({"$rewindTo": "s-1-2"})

    typed = operator_texts(opened(session))

    assert typed == ["Read @a.py", "Review it", "Use tabs", "Blue", "Smaller"]


def test_geminis_last_write_wins_but_a_result_stays_whole(opened):
    session = Gemini().agent("Draft").tool("read_file", {}, "All of it")
    shortened = {"id": "s-1-2", "toolCalls": [{"id": "call_3", "result": "(masked)"}]}
    reworded = {"id": "s-1-1", "content": [{"text": "Hm", "thought": True}, {"text": "Final"}]}
    session.raw({"$patch": {"updates": [shortened, reworded]}}).raw({"$set": {"messages": []}})

    assert [event.text for event in opened(session).events()] == ["Final", "", "All of it"]


@pytest.mark.parametrize(
    ("path", "receipt"), [("/work/shop/src/a.py", ""), ("a.py", "Wrote /work/shop/a.py.")]
)
def test_a_path_in_a_call_confirms_geminis_hashed_directory(opened, path, receipt):
    session = GeminiDocument().tool("read_file", {"file_path": "/etc/hosts"}, "")
    transcript = opened(session.tool("write_file", {"file_path": path}, receipt))

    list(transcript.events())

    assert list(transcript.directories) == ["/work/shop"]


def test_opencode_tells_typed_words_from_what_it_adds(opened):
    refusal = "The user rejected permission to use this specific tool call with the following"
    session = OpenCode().user({"type": "text", "text": "A file", "synthetic": True}, '"Go on"')
    session.tool("question", metadata={"answers": [["Red", "Blue"], []]})
    session.tool("bash", "error", error=f"{refusal} feedback: Not there")
    session.agent("So far", summary=True).agent(error={"name": "MessageAbortedError"})

    assert said(opened(session)) == [
        ("harness", "A file"),
        ("operator", '"Go on"'),
        ("operator", "Red, Blue"),
        ("operator", "Not there"),
        ("harness", "So far"),
        ("gesture", "MessageAbortedError"),
    ]


def test_opencode_holds_back_what_is_still_arriving(opened):
    session = OpenCode().agent({"type": "text", "text": "Ha", "time": {"start": 1}})
    session.tool("bash", "pending").tool("bash", "running", input={"command": "make"})

    assert [event.text for event in opened(session).events()] == ["make"]


def test_an_opencode_fork_marks_the_history_that_it_copied(opened):
    fork = OpenCode("fork").user("Old")
    fork.created = fork.milliseconds() + 1

    assert [event.copied for event in opened(fork.user("New")).events()] == [True, False]


@pytest.mark.parametrize(
    "session",
    [
        OpenCode().run_by_a_script().user('"Say \\"hi\\""'),
        Copilot()
        .record("system.message", content="You are a CLI. You are running in non-interactive mode.")
        .user('Say "hi"'),
    ],
)
def test_a_scripts_prompt_counts_only_if_asked(opened, session):
    counted = opened(session)
    counted.scripts_count = True

    assert said(opened(session)) == [("harness", 'Say "hi"')]
    assert operator_texts(counted) == ['Say "hi"']


def test_only_the_session_that_changed_gets_a_new_stamp(tmp_path):
    path = OpenCode("quiet").turn("One").write(tmp_path)
    OpenCode("busy").turn("Two").write(tmp_path)
    root = [("opencode", path.parent.parent)]
    busy, quiet = discover_roots(root).files
    assert [file.name for file in path.parent.parent.iterdir()] == ["opencode.db"]

    with closing(sqlite3.connect(path.parent)) as writer:
        writer.execute("UPDATE part SET time_updated = time_updated + 9 WHERE session_id = 'busy'")
        writer.commit()
        writer.execute("DELETE FROM part")  # a transaction that is still open

        assert source_file(quiet.path, "opencode") == quiet
        assert source_file(busy.path, "opencode").size > busy.size
        assert discover_roots(root).files[0] == source_file(busy.path, "opencode")
        assert operator_texts(busy.open()) == ["Two"]


@pytest.mark.parametrize(
    "query", ["SELECT * FROM credential", "SELECT count(*) FROM credential", "DELETE FROM part"]
)
def test_opencodes_other_tables_cannot_be_read_nor_any_written(tmp_path, query):
    database = OpenCode().write(tmp_path).parent

    with pytest.raises(Refusal, match=r"prohibited|not authorized"), snapshot(database) as tables:
        tables.execute(query)


def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "opencode.db").write_text("Not SQLite at all. " * 20)

    [unread] = discover_roots([("opencode", tmp_path)]).unread

    assert "not an OpenCode database" in unread.cause


def test_copilot_tells_typed_words_from_what_it_adds(opened):
    denial = {"kind": "denied-interactively-by-user", "feedback": "Not there"}
    session = Copilot().user("Start").user("And this", delivery="steering")
    session.user("A skill", source="skill-pdf").user("Go on", isAutopilotContinuation=True)
    session.user("Look").records[-1]["agentId"] = "helper"
    session.tool("ask_user", {}, "User selected: Blue")
    session.record("permission.completed", result=denial)

    assert operator_texts(opened(session)) == ["Start", "And this", "Blue", "Not there"]


def test_cursors_query_is_taken_from_its_context(opened):
    files = "<attached_files>\n<user_query>quoted</user_query>\n</attached_files>\n"
    session = Cursor().user("Tidy it", files).user("Briefly inform the user about the task result.")
    time = "<timestamp>Monday, Mar 3, 2025, 12:01 AM (UTC+5:30)</timestamp>"
    session.message("user", f"{time}\n<user_query>\nAgain\n</user_query>")

    typed = [(e.text, e.at) for e in opened(session).events() if e.sender is Sender.OPERATOR]

    assert typed == [
        ("Tidy it", LONG_AGO + timedelta(minutes=1)),
        ("Again", datetime(2025, 3, 2, 18, 31, tzinfo=UTC)),
    ]


def test_cursors_directory_is_found_from_its_slug(opened, tmp_path):
    (real := tmp_path / "my-shop").mkdir()
    on_disk = opened(Cursor(directory=str(real)).turn("Hello"))
    in_a_call = opened(Cursor(directory="/gone/my-shop").call("ls"))

    for transcript, directory in ((on_disk, str(real)), (in_a_call, "/gone/my-shop")):
        list(transcript.events())
        assert list(transcript.directories) == [directory]
