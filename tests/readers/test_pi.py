"""Who is speaking in a pi or OMP session."""

import pytest

from oko.lake.native.pi import OmpTranscript
from support.resuming import assert_resumes_alike
from support.transcripts import Pi, operator_texts


@pytest.mark.parametrize(
    ("flags", "sender"),
    [
        ({}, "operator"),
        ({"steering": False, "synthetic": False}, "operator"),
        ({"attribution": "user", "steering": True}, "operator"),
        ({"attribution": "user", "synthetic": True}, "operator"),
        ({"attribution": "agent"}, "agent"),
        ({"steering": True}, "harness"),
        ({"synthetic": True}, "harness"),
    ],
)
def test_flags_name_the_sender_and_are_kept(read, flags, sender):
    [event] = read(Pi().user("Carry on", **flags)).events()

    assert (event.sender, event.extra) == (sender, flags)


def test_commands_escapes_and_injected_text_are_not_messages(read):
    session = Pi().user("/model").message("bashExecution", command="ls")
    session.message("developer", "Be brief").record("custom_message", content="Reminder")
    session.agent([], stopReason="aborted").agent([], stopReason="error", errorMessage="503")

    assert [(event.sender, event.text) for event in read(session).events()] == [
        ("gesture", "/model"),
        ("gesture", "ls"),
        ("harness", "Be brief"),
        ("harness", "Reminder"),
        ("gesture", "aborted"),
        ("harness", "503"),
    ]


def test_only_the_arguments_of_a_skill_are_typed(read):
    session = Pi().user('<skill name="review" location="/s">\nSteps\n</skill>\n\nPR 7')
    session.record("custom_message", content="Steps", attribution="user", details={"args": "PR 8"})

    assert operator_texts(read(session)) == ["PR 7", "PR 8"]


def test_a_subagents_file_belongs_to_the_session_its_folder_is_named_after(tmp_path):
    folder = Pi("parent").write(tmp_path).with_suffix("")
    folder.mkdir()
    (folder / "Explore.jsonl").write_bytes(Pi("child").turn("Search the code").data())

    transcript = OmpTranscript(folder / "Explore.jsonl")

    assert transcript.session_key == "omp:parent"
    assert {(event.sender, event.sidechain) for event in transcript.events()} == {("agent", True)}


def test_the_model_falls_back_to_the_last_change(read):
    session = Pi().record("model_change", modelId="from-pi").message("assistant", "One")
    session.record("model_change", model="from-omp").message("assistant", "Two")

    assert [event.model for event in read(session).events()] == ["from-pi", "from-omp"]


def test_answers_to_the_agents_questions_are_typed_unless_they_timed_out(read):
    several = [{"selectedOptions": ["Red", "Blue"]}, {"selectedOptions": ["S"], "timedOut": True}]
    session = Pi().message("toolResult", toolName="ask", details={"customInput": "Neither"})
    session.message("toolResult", toolName="ask", details={"results": several})
    session.message("toolResult", toolName="read", details={"note": "Cut short"})

    assert operator_texts(read(session)) == ["Neither", "Red\nBlue"]


def test_a_read_resumes_anywhere(tmp_path):
    session = Pi().record("model_change", modelId="other").user("One").message("assistant", "Two")
    session.raw(session.records[-1] | {"id": "at the same time"}).call("ls")

    assert assert_resumes_alike(OmpTranscript, session.write(tmp_path)) == len(session.records)
