"""An event that now reads differently is superseded, and what rests on it stays."""

import pytest

from support.codex import CurrentCodex, list_imports
from support.more_transcripts import Cursor, GeminiDocument
from support.transcripts import Claude, Lake

TIMER = "Wrong state, says the timer"


def texts(oko):
    return [message["text"] for message in oko.json("messages", "list")]


def misread(oko, stored, **fields):
    """Makes the store as an older reader left it: this event read otherwise, by other rules."""
    changes = ", ".join(f"{name} = %s" for name in fields)
    oko.sql("ALTER TABLE events DISABLE TRIGGER events_keep_their_text")
    oko.sql(f"UPDATE events SET {changes} WHERE text = %s", *fields.values(), stored)
    oko.sql("ALTER TABLE events ENABLE TRIGGER events_keep_their_text")
    oko.sql("UPDATE sources SET stamp = '1' || substr(stamp, 2), checksum = NULL")


def test_a_scrubbed_transcript_makes_no_second_task_and_the_run_says_what_is_kept(oko, model):
    session = Claude().turn("Log in with swordfish", "No.").turn("Wrong, I said swordfish")
    session.write(oko.user_home)
    oko("run")
    before = {name: oko.json(name, "list") for name in ("tasks", "defects", "messages")}

    session.write(oko.user_home, session.data().replace(b"swordfish", b"REDACTED"))
    printed = oko("run").stdout

    assert texts(oko) == ["Log in with REDACTED", "Wrong, I said REDACTED"]
    for name, key in {"tasks": "id", "defects": "id", "messages": "messageId"}.items():
        assert [each[key] for each in oko.json(name, "list")] == [e[key] for e in before[name]]
    assert "oko sessions forget claude:s-1" in printed
    oko("evidence", "verify")
    oko("sessions", "forget", "claude:s-1")
    oko("sessions", "forget", "--undo", "claude:s-1")
    oko("run")
    assert oko.sql("SELECT id FROM events WHERE text LIKE '%%swordfish%%'") == []


def test_new_rules_correct_old_events_with_no_model_call(oko, model):
    session = Claude().user("Run the tests").call("make test", "1 failed", failed=True)
    session.agent("Done.").turn("Wrong order").write(oko.user_home)
    oko("run")
    oko("tasks", "mark", oko.json("tasks", "list")[0]["id"], "dropped", "--reason", "No need")
    before = [(task["id"], task["state"]) for task in oko.json("tasks", "list")]
    misread(oko, "1 failed", is_error=False)
    misread(oko, "Wrong order", text="Wrong order</wrapper>", key=1)
    model.calls.clear()

    report = oko.json("run")

    assert (report["intake"]["read"], report["intake"]["events"], model.calls) == (1, 0, [])
    assert texts(oko) == ["Run the tests", "Wrong order"]
    events = oko.json("sessions", "show", "s-1")["transcript"]
    assert [event["outcome"] for event in events if event["outcome"]] == ["refused"]
    assert len(events) == 6
    assert [(task["id"], task["state"]) for task in oko.json("tasks", "list")] == before
    assert len(oko.json("defects", "list", "--open")) == 1
    oko("evidence", "verify")
    assert oko.json("run")["intake"]["read"] == 0


def test_work_added_since_the_old_read_is_judged_and_the_rest_is_not(oko, model):
    session = Claude().turns(5)
    session.write(oko.user_home)
    oko("run")
    misread(oko, "Answer 1", text="Answer 1, as it was masked then")
    session.turn("One more").write(oko.user_home)
    model.calls.clear()

    oko("run")

    asked = {call.text for call in model.calls}
    assert asked == {"One more"}


def scripted_history(oko):
    sent = {"promptSource": "sdk", "entrypoint": "sdk-cli"}
    Claude().user("Sort by date", **sent).agent("No.").user(TIMER, **sent).write(oko.user_home)
    oko("run")
    assert texts(oko) == []
    assert oko.json("sessions", "scripted", "on")["counted"]
    oko("run")
    assert texts(oko) == ["Sort by date", TIMER]
    oko("sessions", "scripted", "off")


def test_a_message_that_a_machine_sent_is_withdrawn_with_its_findings(oko, model):
    scripted_history(oko)
    judgments = oko.sql("SELECT count(*) FROM judgments")

    oko("run")

    assert (texts(oko), oko.json("tasks", "list"), oko.json("defects", "list")) == ([], [], [])
    [defect] = oko.json("defects", "list", "--all")
    assert (defect["state"], defect["evidence"][0]["quote"]) == ("withdrawn", TIMER)
    assert oko.sql("SELECT count(*) FROM judgments") == judgments
    oko("defects", "show", defect["id"])


def test_a_message_that_the_operator_decided_on_stays(oko, model):
    scripted_history(oko)
    [task] = oko.json("tasks", "list")
    oko("tasks", "mark", task["id"], "dropped", "--reason", "No need")

    oko("run")

    assert texts(oko) == ["Sort by date"]
    assert oko.json("tasks", "show", task["id"])["state"] == "dropped"
    assert len(oko.json("sessions", "show", "s-1")["transcript"]) == 3


def test_an_upgrade_keeps_the_events_that_a_file_has_lost(oko, model):
    Claude().turns(3).write(oko.user_home)
    oko("run")
    Claude().turns(1).write(oko.user_home)
    oko("run")
    misread(oko, "Answer 1", text="Answer one")

    oko("run")

    assert len(texts(oko)) == 3


def test_an_import_that_was_counted_twice_comes_to_count_once(oko, model):
    original, imported = (
        Claude().turn("Sort by date"),
        CurrentCodex("copy").imported("Sort by date"),
    )
    original.write(oko.user_home), imported.turn("Go on").write(oko.user_home)
    oko("run")
    assert len(texts(oko)) == 3
    list_imports(oko.user_home, original, imported)
    misread(oko, "Go on", line=1)

    oko("run")

    said = {(m["sessionKey"], m["text"]) for m in oko.json("messages", "list")}
    assert said == {("claude:s-1", "Sort by date"), ("codex:copy", "Go on")}
    assert len(oko.json("tasks", "list")) == 2


def scrub(path):
    path.write_bytes(path.read_bytes().replace(b"swordfish", b"REDACTED"))


@pytest.mark.parametrize("scrubbed", [0, 1], ids=["the original", "the fork"])
def test_a_scrub_gives_a_forks_copy_no_message(oko, scrubbed):
    original, fork = Claude().turn("Log in with swordfish"), Claude("s-2")
    fork.records, fork.now = list(original.records), original.now
    paths = [original.write(oko.user_home), fork.turn("Go on").write(oko.user_home)]
    oko("run", "--no-judge")

    scrub(paths[scrubbed])
    oko("run", "--no-judge")
    paths[1].write_bytes(paths[1].read_bytes() + b"\n")
    oko("run", "--no-judge")

    assert len(texts(oko)) == 2


def test_a_scrub_makes_no_second_message_of_what_the_lake_also_gave(oko):
    paths = [each().turn("Log in with swordfish").write(oko.user_home) for each in (Lake, Claude)]
    oko("run", "--no-judge")
    oko("run", "--no-judge", "--session", "s-1")

    for path in reversed(paths):
        scrub(path)
        oko("run", "--no-judge", "--session", "s-1")
        assert len(texts(oko)) == 1

    assert texts(oko) == ["Log in with REDACTED"]


@pytest.mark.parametrize("writer", [Claude, Cursor])
def test_a_deleted_line_is_reported_and_doubles_nothing(oko, writer):
    path = writer().turn("One", "It is swordfish").turn("Two").turn("Three").write(oko.user_home)
    oko("run", "--no-judge")
    lines = path.read_bytes().splitlines(keepends=True)

    path.write_bytes(b"".join(line for line in lines if b"swordfish" not in line))

    assert oko.json("run", "--no-judge")["intake"]["superseded"][0]["events"] == 1
    assert oko.json("sessions", "list")[0]["events"] == 6


def test_a_scrubbed_document_is_reported_too(oko):
    path = GeminiDocument().turn("Log in with swordfish").write(oko.user_home)
    oko("run", "--no-judge")

    scrub(path)

    assert "still stored" in oko("run", "--no-judge").stdout


def test_a_file_that_moved_before_the_upgrade_is_corrected_too(oko):
    path = Claude().user("Run").call("make", "1 failed", failed=True).write(oko.user_home)
    oko("run", "--no-judge")
    misread(oko, "1 failed", is_error=False)
    path.parent.rename(path.parent.with_name("elsewhere"))

    oko("run", "--no-judge")

    assert oko.sql("SELECT is_error FROM current_events WHERE sender = 'tool'") == [(True,)]


def test_growth_takes_nothing_from_another_copy_of_the_file(oko):
    session = Cursor().turn("One", "A1").turn("Two", "A2")
    path = session.write(oko.user_home)
    oko("run", "--no-judge")
    copy = oko.user_home / ".cursor/projects/other/agent-transcripts" / path.name
    copy.parent.mkdir(parents=True)
    copy.write_bytes(session.turn("Three", "A3").data())
    oko("run", "--no-judge")

    session.write(oko.user_home)
    oko("run", "--no-judge")

    assert oko.json("sessions", "list")[0]["events"] == 6
