"""Who is speaking in a Droid session."""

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
