"""Who is speaking in a Kimi Code session."""

import pytest

from oko.lake.native.kimi import KimiTranscript
from support.resuming import assert_resumes_alike
from support.transcripts import Kimi, operator_texts


def test_a_prompt_counts_once_however_late_its_twin_comes(read):
    session = Kimi().turn("hi").typed("stop", "turn.steer").agent("Working").record("turn.cancel")
    session.user("hi").delivered("stop", kind="user")

    said = [(e.text, e.line) for e in read(session).events() if e.sender == "operator"]

    assert said == [("hi", 4), ("hi", 10), ("stop", 11)]


def test_either_half_alone_is_a_message(read):
    session = Kimi().typed("Only typed").agent("Done.").delivered("Only delivered")

    assert operator_texts(read(session.typed("Never delivered", "turn.steer"))) == [
        "Only typed",
        "Only delivered",
        "Never delivered",
    ]


@pytest.mark.parametrize(
    "kind", ["injection", "system_trigger", "task", "background_task", "hook_result"]
)
def test_other_origins_are_the_harness(read, kind):
    assert [e.sender for e in read(Kimi().delivered("Go on", kind=kind)).events()] == ["harness"]


def test_arguments_reasons_and_answers_are_the_operators(read):
    session = Kimi().delivered(
        "Steps", kind="skill_activation", trigger="user-slash", skillArgs="7"
    )
    for decision, feedback in (("rejected", "Keep it"), ("cancelled", "No approval handler")):
        result = {"decision": decision, "feedback": feedback}
        session.record("permission.record_approval_result", result=result)
    session.call("", '{"answers": {"Which?": "Blue"}}', tool="AskUserQuestion")

    assert operator_texts(read(session)) == ["7", "Keep it", "Blue"]


def test_an_undone_turn_was_still_said(read):
    session = Kimi().turn("Use tabs").record("context.undo", count=1).turn("Use spaces")

    assert operator_texts(read(session)) == ["Use tabs", "Use spaces"]


def test_a_subagents_file_joins_its_session(read):
    transcript = read(Kimi(agent="agent-0").delivered("Count the files", kind="system_trigger"))

    assert transcript.session_key == "kimi:session_s-1"
    assert [(event.sender, event.sidechain) for event in transcript.events()] == [("agent", True)]


def test_a_prompt_that_was_expanded_on_delivery_counts_once_as_typed(read):
    session = Kimi().typed("See @a.py").delivered("See /work/shop/a.py", kind="user")

    assert operator_texts(read(session)) == ["See @a.py"]


def test_a_read_resumes_wherever_no_prompt_waits_for_its_twin(tmp_path):
    session = Kimi().turn("One").typed("Late").agent("Working").delivered("Late", kind="user")
    session.call("", '{"answers": {"Which?": "Blue"}}', tool="AskUserQuestion")
    path = session.write(tmp_path)

    assert assert_resumes_alike(KimiTranscript, path) == len(session.records) - 2
    assert operator_texts(KimiTranscript(path)) == ["One", "Late", "Blue"]


def test_a_steering_message_is_not_held_back_for_ever(read):
    session = Kimi().typed("Stop", "turn.steer").turns(200)
    transcript = read(session)
    list(transcript.events())

    assert transcript.can_resume()
    assert operator_texts(read(session.delivered("Stop", kind="user"))).count("Stop") == 1
