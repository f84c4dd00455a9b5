"""Who is speaking in a Claude Code transcript."""

import msgspec
import pytest

from oko.lake.native.claude import ClaudeTranscript
from support.resuming import assert_resumes_alike
from support.transcripts import Claude, operator_texts

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
IN_THE_APP = {"entrypoint": "claude-desktop", "promptSource": "sdk", "origin": {"kind": "human"}}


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


@pytest.mark.parametrize("entrypoint", ["claude-vscode", "claude-desktop", "local-agent"])
def test_an_editor_or_app_sends_typed_prompts_through_the_sdk(read, entrypoint):
    session = Claude().user([text("Add a gift note")], promptSource="sdk", entrypoint=entrypoint)

    assert operator_texts(read(session)) == ["Add a gift note"]


@pytest.mark.parametrize(
    "fields",
    [
        {"entrypoint": "sdk-cli", "promptSource": "sdk"},
        {"entrypoint": "sdk-py"},
        {"promptSource": "sdk"},
    ],
)
def test_a_programs_prompts_count_only_when_asked_for(read, fields):
    session = Claude().user("Lint it", **fields)
    session.record("attachment", attachment={"type": "queued_command", "prompt": "And format"})
    session.record("queue-operation", operation="enqueue", content="Then stop")
    session.record("queue-operation", operation="remove", reason="absorbed_mid_turn")
    session.agent("Done.").user("I took over", entrypoint="cli")
    opted_in = read(session)
    opted_in.scripts_count = True

    assert operator_texts(read(session)) == ["I took over"]
    assert operator_texts(opted_in) == ["Lint it", "And format", "Then stop", "I took over"]


def test_a_person_behind_an_sdk_also_gives_the_reasons(read):
    session = Claude().user("Tidy up", **IN_THE_APP | {"entrypoint": "sdk-ts"})
    session.call("rm x", f"{REJECTED} the user said:\nNot x", failed=True, entrypoint="sdk-ts")

    assert operator_texts(read(session)) == ["Tidy up", "Not x"]


@pytest.mark.parametrize("fields", [{}, IN_THE_APP])
@pytest.mark.parametrize(
    "sent",
    [
        '<scheduled-task name="weekly">\nRotate the logs.\n</scheduled-task>',
        '<cross-session-message from="docs">I moved the index.</cross-session-message>',
        "Another Claude session sent a message:\n<agent-message>Built.</agent-message>\nReply.",
        "<quota-alert>Nearly spent</quota-alert>",
    ],
)
def test_machine_text_is_not_typed_whether_direct_or_queued(read, sent, fields):
    session = Claude().user(sent, **fields)
    session.record("attachment", attachment={"type": "queued_command", "prompt": sent, **fields})
    session.record("queue-operation", operation="enqueue", content=sent)
    session.record("queue-operation", operation="remove", reason="absorbed_mid_turn")

    assert [event.sender for event in read(session).events()] == ["harness"] * 2


def test_a_timers_turn_is_not_typed(read):
    session = Claude().user("Check the queue", turnOrigin="scheduled", **IN_THE_APP)

    assert operator_texts(read(session)) == []


def test_a_goal_counts_once(read):
    session = Claude().user(
        "<command-name>/goal</command-name>\n<command-args>All green</command-args>", **IN_THE_APP
    )
    session.user("<local-command-stdout>Goal set: All green</local-command-stdout>", **IN_THE_APP)
    session.user("A session-scoped Stop hook is now active with condition: All green")

    assert operator_texts(read(session)) == ["All green"]


@pytest.mark.parametrize(
    "fields",
    [
        {"planContent": "# Cache", "origin": {"kind": "auto-continuation"}},
        {"planContent": "# Cache", **IN_THE_APP},
        {"origin": {"kind": "auto-continuation"}},
    ],
)
def test_of_an_approved_plan_only_the_feedback_is_typed(read, fields):
    plan = "Implement the following plan:\n\n# Cache"
    session = Claude().user(plan, **fields)
    session.user(f"{plan}\n\nUser feedback on this plan: No new packages", **fields)

    assert operator_texts(read(session)) == ["No new packages"]


def test_asking_to_clarify_keeps_only_the_answers_given_so_far(read):
    canned = f"{REJECTED} the user said:\nThe user wants to clarify these questions.\n"
    unanswered = '- "Size?"\n  (No answer provided)'
    session = Claude().call({}, canned + unanswered, failed=True)
    answered = '- "Colour?"\n  Answer: Teal\n  User notes: Or\ngrey\n'
    session.call({}, canned + answered + unanswered, failed=True)

    assert operator_texts(read(session)) == ["Teal\nOr\ngrey"]


def test_a_reply_to_all_the_questions_at_once_is_typed(read):
    reply = {"questions": [{"question": "Which?"}], "answers": {}, "response": "None of these"}

    assert operator_texts(read(Claude().call({}, toolUseResult=reply))) == ["None of these"]


def test_an_editor_words_a_rejection_differently(read):
    result = f"{REJECTED} The user provided the following reason for the rejection:  Too broad"

    assert operator_texts(read(Claude().call({}, result, failed=True))) == ["Too broad"]


def test_records_of_requests_and_costs_are_known(read):
    transcript = read(Claude().record("api-request").record("cost-state").record("tools-used"))

    assert (list(transcript.events()), transcript.tally.unknown_types) == ([], {})


def test_a_read_resumes_anywhere_but_between_an_absorbed_message_and_the_reply(tmp_path):
    session = Claude().user("Start", promptSource="sdk")
    for words in ("Never removed", "Absorbed", "Absorbed and delivered"):
        session.record("queue-operation", operation="enqueue", content=words)
    session.user("Typed", promptSource="typed")
    session.call("rm a", f"{REJECTED} the user said:\nKeep them", failed=True)
    session.raw(session.records[-1] | {"uuid": "the other call's result"})
    for words in ("Absorbed", "Absorbed and delivered"):
        session.record(
            "queue-operation", operation="remove", reason="absorbed_mid_turn", content=words
        )
    path = session.turn("Absorbed and delivered").turns(2).write(tmp_path)
    transcript = ClaudeTranscript(path)

    assert assert_resumes_alike(ClaudeTranscript, path) == len(session.records) - 3
    assert "Absorbed" in operator_texts(transcript)
    assert b"Never" not in msgspec.json.encode(transcript.progress())
