"""Who is speaking in a Claude Code transcript."""

import pytest

from support.transcripts import Claude, operator_texts

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("Caveat: local commands follow", {"isMeta": True}),
        ("Summary of the session", {"isCompactSummary": True}),
        ("Search the code", {"isSidechain": True}),
        ("Agent finished", {"origin": {"kind": "task-notification"}}),
        ("Scripted prompt", {"promptSource": "sdk"}),
        ("Implement this plan", {"planContent": "# Plan"}),
        ("<task-notification>done</task-notification>", {}),
        ("<local-command-stdout>ok</local-command-stdout>", {}),
        ("<bash-input>ls</bash-input>", {}),
        ("/compact", {}),
        ("<command-name>/clear</command-name>\n<command-args></command-args>", {}),
        ([text("[Request interrupted by user for tool use]")], {}),
        ([text("<system-reminder>Be brief</system-reminder>")], {}),
    ],
)
def test_these_are_not_the_operators_words(read, content, fields):
    assert operator_texts(read(Claude().user(content, **fields))) == []


@pytest.mark.parametrize(
    ("content", "fields", "words"),
    [
        ("Why does it say <bash-stdout>?", {}, "Why does it say <bash-stdout>?"),
        ("<div>is broken</div>", {}, "<div>is broken</div>"),
        ("<bash-stdout>pasted", {"origin": {"kind": "human"}}, "<bash-stdout>pasted"),
        ("<bash-input>ls</bash-input>?", {"promptSource": "typed"}, "<bash-input>ls</bash-input>?"),
        ("<command-name> is raw", {"promptSource": "typed"}, "<command-name> is raw"),
        ([text("<ide_opened_file>a.py</ide_opened_file>"), text("Fix it")], {}, "Fix it"),
        ("<system-reminder>Be brief</system-reminder>\nFix it", {}, "Fix it"),
        ("<command-name>/review</command-name><command-args>PR 7</command-args>", {}, "PR 7"),
    ],
)
def test_these_are(read, content, fields, words):
    assert operator_texts(read(Claude().user(content, **fields))) == [words]


def test_words_inside_and_beside_tool_results_are_found(read):
    session = Claude().call("rm -rf x", f"{REJECTED} the user said:\nKeep it", failed=True)
    session.call("rm -rf y", REJECTED, failed=True)
    session.call("cat notes", f"{REJECTED} the user said:\nonly a file's contents")
    session.call("make", "ok", beside=["And then test"])
    answers = {"questions": [{"question": "Which?"}], "answers": {"Which?": "The blue one"}}
    session.call({}, "Answered", tool="AskUserQuestion", toolUseResult=answers)

    assert operator_texts(read(session)) == ["Keep it", "And then test", "The blue one"]


def test_a_message_typed_mid_turn_counts_once(read):
    session = Claude().user("Start")
    for words, mode in (("Also the footer", "prompt"), ("Agent done", "task-notification")):
        session.record("queue-operation", operation="enqueue", content=words)
        session.record("queue-operation", operation="remove")
        queued = {"type": "queued_command", "prompt": words, "commandMode": mode}
        session.record("attachment", attachment=queued)
    session.record("queue-operation", operation="enqueue", content="And the header")
    session.record("queue-operation", operation="remove", reason="absorbed_mid_turn")

    assert operator_texts(read(session)) == ["Start", "Also the footer", "And the header"]


def test_calls_keep_their_input_as_it_ran_with_outcome_and_model(read):
    transcript = read(Claude().call('echo "a\\b"\nfalse', "boom", failed=True))

    call, result = transcript.events()

    assert (call.text, call.tool_name, call.model) == ('echo "a\\b"\nfalse', "Bash", "claude-test")
    assert (result.text, result.is_error, result.call_id) == ("boom", True, call.call_id)
    assert set(transcript.directories) == {"/work/shop"}


def test_one_reason_for_rejecting_parallel_calls_counts_once(read):
    session = Claude().call("rm a", f"{REJECTED} the user said:\nKeep them", failed=True)
    session.raw(session.records[-1] | {"uuid": "the other call's result"})
    session.call("rm b", f"{REJECTED} the user said:\nKeep them", failed=True)

    assert operator_texts(read(session)) == ["Keep them"] * 2
