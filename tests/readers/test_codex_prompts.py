"""What was typed in a current Codex rollout, among all that its apps send the same way."""

import json
from datetime import timedelta

import msgspec
import pytest

from oko.lake.native.codex import CodexTranscript
from support.codex import CurrentCodex
from support.transcripts import LONG_AGO, operator_texts

BROWSER = '<in-app-browser-context source="ambient-ui-state">\nA tab\n</in-app-browser-context>'
COMMENT = "# Diff comments:\n\n## {}Comment 1\nFile: a.py\nComment:\n{}\n\n## My request:\n{}"
REPLY = "<send_user_message_question_reply>\n{}\n</send_user_message_question_reply>"
REMINDER = (
    '<codex_internal_context source="goal">\n<objective>\n{}\n</objective>\n'
    "</codex_internal_context>"
)


@pytest.fixture
def typed(tmp_path):
    return lambda session: [e.text for e in session.events(tmp_path) if e.sender == "operator"]


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        (f"\n{BROWSER}\n\n## My request for Codex:\nToo dark\n", "Too dark"),
        (f"{BROWSER}\nToo dark", "Too dark"),
        ("# Selected text:\n\n## Selection 1\nx = 1\n\n## My request:\nWhy?", "Why?"),
        ("# A section of next year:\nthings\n## My request:\nWhy?", "Why?"),
        (COMMENT.format("", "[P1] Off by one", "Mend it"), "Mend it"),
        (COMMENT.format("", "Wrong name", ""), "Wrong name"),
        (COMMENT.format("User ", "Wrong name", "And test it"), "Wrong name\nAnd test it"),
        (
            '# Response annotations:\n<response-annotations>\n[{"text": "It passes", '
            '"annotation": "It does not"}]\n</response-annotations>\n## My request:\n',
            "It does not",
        ),
        (REPLY.format('[{"question": "Which port?", "answer": "8080"}]'), "8080"),
        ("Why does it add this?\n## My request for Codex:\nhello", None),
        ("<heartbeat>x</heartbeat> keeps coming. Stop it", None),
        ("Implement the plan.", None),
    ],
)
def test_only_the_typed_words_of_a_prompt_are_kept(typed, prompt, words):
    assert typed(CurrentCodex().turn(prompt)) == [words or prompt]


@pytest.mark.parametrize(
    ("prompt", "sender"),
    [
        ("<heartbeat>\n<instructions>Look again</instructions>\n</heartbeat>", "harness"),
        ('<hook_prompt hook_run_id="stop:1">Run the tests</hook_prompt>', "harness"),
        ("Automation: Nightly\nAutomation ID: nightly\n\nLook for flaky tests", "harness"),
        ("<codex_delegation><input>Take over</input></codex_delegation>", "agent"),
        ("PLEASE IMPLEMENT THIS PLAN:\n# Steps", "agent"),
        ("Implement the plan.", "gesture"),
        ("## Code review guidelines:\nBe brief\n## My request:\nReview my changes", "gesture"),
        (COMMENT.format("", "[P1] Off by one", ""), "gesture"),
    ],
)
def test_timers_buttons_and_other_agents_are_not_the_operator(tmp_path, prompt, sender):
    session = CurrentCodex().turn("Plan it", "<proposed_plan>Steps</proposed_plan>").turn(prompt)

    senders = [event.sender for event in session.events(tmp_path) if event.type == "user"]

    assert senders == ["operator", sender]


def test_a_goal_counts_once_each_time_that_it_is_set(typed):
    session = CurrentCodex().goal("Go green").sent(REMINDER.format("Go green")).done()
    session.goal("Go green", used=50).sent(REMINDER.format("Go green")).done()
    session.goal("Go faster", used=90).done().goal("Go faster", made=2).done()

    assert typed(session) == ["Go green", "Go faster", "Go faster"]


def test_a_goal_that_is_only_in_its_reminders_counts(typed):
    session = CurrentCodex().sent(REMINDER.format("a &lt; b")).done()

    assert typed(session.sent(REMINDER.format("a &lt; b")).done()) == ["a < b"]


def test_a_goal_that_is_also_a_prompt_counts_once(typed):
    assert typed(CurrentCodex().goal("Go green").turn("Go green")) == ["Go green"]
    assert typed(CurrentCodex().user("Go green").goal("Go green").done()) == ["Go green"]


def test_a_goal_that_the_agent_set_is_not_typed(typed):
    session = CurrentCodex().user("Aim high").function("create_goal", objective="Go green")

    assert typed(session.goal("Go green").output("{}").done().goal("Go green", 9)) == ["Aim high"]


def test_an_answer_to_a_question_is_typed(typed):
    answers = {"a": {"answers": ["None of the above", "user_note: Blue"]}, "b": {"answers": ["No"]}}
    output = json.dumps({"answers": answers})
    session = CurrentCodex().function("request_user_input").output(output)

    assert typed(session.function("survey", "call_2").output(output, "call_2")) == ["Blue\nNo"]


def test_a_rollout_that_shows_no_prompts_still_has_them(typed):
    session = CurrentCodex().sent("<environment_context></environment_context>").sent("Add a menu")
    session.sent("<skill>Menus</skill>").call("ls").sent("Warning: apply_patch was requested via x")
    session.done().sent("<later>Wake up</later>").done().sent("Wrong page").screen("turn_aborted")

    assert typed(session) == ["Add a menu", "Wrong page"]


@pytest.mark.parametrize(("kind", "words"), [("user.text", ["Go on"]), ("unknown", [])])
def test_a_records_own_fields_decide_where_it_has_no_twin(typed, kind, words):
    session = CurrentCodex().turn("Start").sent("Go on")
    fields = {"content_item_kinds": [kind]}
    session.records[-1]["payload"]["internal_chat_message_metadata_passthrough"] = fields

    assert typed(session.done()) == ["Start", *words]


@pytest.mark.parametrize("header", [{"source": "exec"}, {"originator": "codex_sdk_ts"}])
def test_a_programs_prompts_count_only_when_asked_for(tmp_path, header):
    path = CurrentCodex(**header).turn("List the faults").write(tmp_path)
    counted = CodexTranscript(path)
    counted.scripts_count = True

    assert operator_texts(CodexTranscript(path)) == []
    assert operator_texts(counted) == ["List the faults"]


@pytest.mark.parametrize("days", [0, 1], ids=["written slowly", "with its own times"])
def test_a_forks_copy_is_known_by_its_turn_ids(tmp_path, days):
    earlier, own, later = (f"0190000{n}-0000-7000-8000-000000000000" for n in (1, 2, 3))
    fork = CurrentCodex(own, "/work/shop", LONG_AGO, forked_from_id="parent")
    fork.now -= timedelta(days=days)
    fork.screen("task_started", turn_id=earlier).turn("Start")
    fork.screen("task_started", turn_id=later).turn("Go on")

    assert [e.copied for e in fork.events(tmp_path) if e.sender == "operator"] == [True, False]


def test_the_state_holds_no_text(tmp_path):
    session = CurrentCodex().goal("hunter2 a").user("hunter2 b")
    session.script("await tools.exec_command({cmd: 'hunter2'})").printed("", "running with cell ID")
    transcript = CodexTranscript(session.write(tmp_path))

    list(transcript.events())

    assert b"hunter2" not in msgspec.json.encode(transcript.progress())
