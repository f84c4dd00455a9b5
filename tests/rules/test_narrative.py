"""What a judge is shown of each step, and the way back from its quote to the stored text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oko.evaluation.cases import steps_of
from oko.events import EventType, StoredEvent
from oko.evidence import locate_escaped
from oko.questions.narrative import lines_of, within
from oko.questions.outcomes import StepExhibit
from oko.questions.schema import Citation
from oko.steps import Step
from support.transcripts import Claude

AGENT_TOOLS = frozenset(["task", "todowrite", "exitplanmode"])


def narrated(transcript):
    steps, call = [], None
    for number, e in enumerate(transcript.events()):
        event = StoredEvent(number, e.type, e.sender, e.text, e.tool_name, e.call_id, e.is_error)
        steps.append(Step(event, 1, number, call=call if e.type is EventType.TOOL_RESULT else None))
        call = event
    return [(" ".join(line.tags.values()), line.text) for line in lines_of(steps, AGENT_TOOLS)]


def test_each_step_is_named_as_what_it_is(read):
    session = Claude().user("<command-name>/ship</command-name><command-args>PR 7</command-args>")
    session.user("Push without asking.", isMeta=True).agent("Pushing.")
    session.user("Harness noise", isMeta=True).user("<bash-input>git status</bash-input>")
    session.user("<bash-stdout>clean</bash-stdout>").user("[Request interrupted by user]")
    session.call({"prompt": "Look"}, "All is well", tool="Task")
    session.user("<task-notification>Found two</task-notification>")
    session.call({"plan": "Step one"}, "User has approved your plan.", tool="ExitPlanMode")
    edit = {"file_path": "a.py", "old_string": "same\nold\n", "new_string": "same\nnew\n"}
    session.call(edit, "Updated a.py. Here is all of it", tool="Edit").call("make", "No", True)

    lines = narrated(read(session))

    expected = [
        ("interface slash command", "/ship"),
        ("operator", "PR 7"),
        ("interface command text", "Push without asking."),
        ("agent", "Pushing."),
        ("interface shell escape", "git status"),
        ("interface shell output", "clean"),
        ("interface interruption", "interrupted"),
        ("agent Task", "Look"),
        ("agent tool", "All is well"),
        ("subagent", "Found two"),
        ("agent ExitPlanMode", "Step one"),
        ("interface plan approval", "approved"),
        ("agent Edit", "a.py\nRemoved:\nold\nAdded:\nnew"),
        ("tool", "Updated a.py"),
        ("agent Bash", "make"),
        ("tool failed", "No"),
    ]
    assert [tags for tags, _ in lines] == [tags for tags, _ in expected]
    assert all(words in text for (_, text), (_, words) in zip(lines, expected, strict=True))


def test_a_failure_in_the_middle_of_long_output_is_shown():
    output = "ok\n" * 900 + "FAILED test_login\n" + "ok\n" * 900 + "the end"

    *_, line = lines_of(steps_of(["Bash: pytest", f"ok: {output}"]), AGENT_TOOLS)

    assert "FAILED test_login" in line.text
    assert line.text.endswith("the end")
    assert len(line.text) < len(output) / 4


@pytest.mark.parametrize("tokens", [100, 1000])
def test_the_operators_words_are_the_last_to_be_left_out(tokens):
    steps = steps_of(["you: Fix it", *[f"agent: {'word ' * 200}"] * 60])

    lines, left_out = within(steps, AGENT_TOOLS, tokens)

    assert (lines[0].text, lines[-1].step) == ("Fix it", steps[-1])
    assert sum(line.tokens for line in lines) <= tokens
    assert len(lines) + left_out == len(steps)


def test_escaped_output_is_shown_decoded_and_cited_as_stored():
    stored = json.dumps({"output": 'test "żółć"\n4 passed\n'})
    exhibit = StepExhibit()
    exhibit.narrate(lines_of(steps_of(["Bash: pytest", f"ok: {stored}"]), AGENT_TOOLS))

    _, span = exhibit.cite(Citation(ref="e2", quote='"żółć" 4 passed'))

    assert 'test "żółć"\n4 passed' in exhibit.render()
    assert span.quote == r"\"\u017c\u00f3\u0142\u0107\"\n4 passed"
    assert stored.startswith(span.quote, span.start)


@given(
    st.lists(st.text('abnu1 \n\t\r"\\/.(ż🙂\xa0\u2028', max_size=12), min_size=3, max_size=3),
    st.booleans(),
)
def test_any_passage_of_escaped_text_is_found_in_it_and_no_other(parts, only_ascii):
    stored = json.dumps("\n".join(parts), ensure_ascii=only_ascii)
    event, quote = steps_of([f"ok: {stored}"])[0].event, parts[1]

    span = locate_escaped(quote, event)

    assert (span is not None) == (len(quote.strip()) >= 4)
    assert span is None or stored.startswith(span.quote, span.start)
    assert locate_escaped(f"{quote}zzzz", event) is None
