"""Who is speaking in a Droid session."""

from oko.lake.native.droid import DroidTranscript
from support.resuming import assert_resumes_alike
from support.transcripts import Droid, operator_texts


def test_injected_context_is_left_out_of_the_operators_words(read):
    session = Droid().user("Tools you may use", visibility="llm_only").user("Project notes")
    session.records[-1]["id"] = "context-1"
    session.user("<system-reminder>\nBe concise.\n</system-reminder>\n\nFix it")

    assert operator_texts(read(session)) == ["Fix it"]


def test_a_subagents_prompt_is_the_agents(read):
    assert operator_texts(read(Droid(callingSessionId="parent").turn("Search the code"))) == []


def test_a_damaged_sidecar_costs_only_the_model(read):
    transcript = read(Droid().turn("Fix it"))
    transcript.path.with_suffix(".settings.json").write_text("{")

    events = type(transcript)(transcript.path).events()

    assert [(event.text, event.model) for event in events] == [("Fix it", None), ("Done.", None)]


def test_answers_are_typed_wherever_a_read_resumes(tmp_path):
    answers = "1. [question] Size?\n[answer] Large\n\n2. [question] Colour?\n[answer] Teal"
    session = Droid().agent([{"type": "tool_use", "id": "q", "name": "AskUser", "input": {}}])
    session.user([{"type": "tool_result", "tool_use_id": "q", "content": answers}])
    path = session.call("cat quiz", answers).write(tmp_path)

    assert operator_texts(DroidTranscript(path)) == ["Large\nTeal"]
    assert assert_resumes_alike(DroidTranscript, path) == len(session.records)


def test_the_prompt_of_droid_exec_is_a_programs(tmp_path):
    path = Droid().user("Lint it").write(tmp_path)
    path.with_suffix(".settings.json").write_text('{"tags": [{"name": "exec"}]}')

    [event] = DroidTranscript(path).events()

    assert (event.sender, event.extra) == ("harness", {"scripted": True})
