"""Who is speaking in a Codex rollout."""

import json

import pytest

from oko.events import EventType
from support.transcripts import Codex, Lake, operator_texts


def test_only_a_prompt_that_was_also_shown_is_the_operators(read):
    session = Codex().sent("Rules", role="developer").sent("An envelope never seen before")
    session.turn("yes").turn("yes")
    session.record("compacted", replacement_history=[{"role": "user", "content": "yes"}])

    assert operator_texts(read(session)) == ["yes", "yes"]


def test_the_paginated_generation_shows_prompts_as_items(read):
    item = {"type": "UserMessage", "content": [{"type": "text", "text": "Fix it"}]}
    session = Codex(history_mode="paginated").sent("Fix it")

    assert operator_texts(read(session.record("event_msg", type="item_completed", item=item))) == [
        "Fix it"
    ]


def test_the_legacy_generation_has_bare_items_and_no_times(read):
    session = Codex()
    session.records = [
        {"id": "old-1", "timestamp": "2025-03-01T09:00:00Z"},
        {"record_type": "state"},
    ]
    for words in ("<environment_context>\n<cwd>/work/old</cwd></environment_context>", "Fix it"):
        session.raw({"type": "message", "role": "user", "content": [{"text": words}]})
    transcript = read(session)

    events = list(transcript.events())

    assert [(e.sender, e.at) for e in events] == [("harness", None), ("operator", None)]
    assert (transcript.session_id, set(transcript.directories)) == ("old-1", {"/work/old"})


def test_attachments_are_dropped_from_the_typed_request(read):
    words = "# Files mentioned by the user:\n## a.png: /a.png\n## My request for Codex:\nUse this"

    assert operator_texts(read(Codex().turn(words))) == ["Use this"]


def test_a_subagents_prompt_is_the_agents(read):
    session = Codex(source={"subagent": {"thread_spawn": {}}}).turn("Search the code")

    assert operator_texts(read(session)) == []


def test_a_review_commands_canned_prompt_is_not_typed(read):
    session = Codex().record("event_msg", type="user_message", message="Review the changes")

    assert operator_texts(read(session.sent("<user_action>Findings</user_action>"))) == []


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Exit code: 2\nOutput:\nboom", True),
        ("Process exited with code 0\nOutput:\nExit code: 1", False),
        (json.dumps({"output": "boom", "metadata": {"exit_code": 1}}), True),
        ("Plan updated", None),
    ],
)
def test_an_exit_code_counts_as_an_error_flag(read, output, failed):
    session = Codex().record("response_item", type="function_call_output", output=output)

    [result] = read(session).events()

    assert (result.type, result.is_error) == (EventType.TOOL_RESULT, failed)


def test_a_shell_call_is_stored_as_its_script(read):
    call, _ = read(Codex().call('grep "a b" *.py')).events()

    assert (call.text, call.model) == ('grep "a b" *.py', "gpt-test")


def test_a_prompt_shown_in_both_forms_counts_once(read):
    item = {"type": "UserMessage", "content": [{"type": "text", "text": "yes"}]}
    session = Codex().user("yes").record("event_msg", 0, type="item_completed", item=item)

    assert operator_texts(read(session.user("yes"))) == ["yes", "yes"]
    assert operator_texts(read(Lake(runtime="codex").user("yes").user("yes", 0.002))) == ["yes"]
