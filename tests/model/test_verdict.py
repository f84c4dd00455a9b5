"""The verdict's reply contract, and what may stand as proof."""

import pytest

from oko.events import EventType, Sender, StoredEvent
from oko.model.compatible import Compatible, CompatibleClient
from oko.model.failures import ItemFailure
from oko.questions.definitions import load_definition
from oko.questions.outline import Excerpt
from oko.questions.verdict import Verdict, VerdictContext
from support.model_server import done, good_judge, not_done

REQUEST = StoredEvent(1, EventType.USER, Sender.OPERATOR, "Fix the login")


def ran(command, output, tool="Bash", first_id=2):
    return [
        StoredEvent(first_id, EventType.TOOL_CALL, Sender.AGENT, command, tool, str(first_id)),
        StoredEvent(first_id + 1, EventType.TOOL_RESULT, Sender.TOOL, output, None, str(first_id)),
    ]


@pytest.fixture
def verify(server, tmp_path):
    def ask(script, work=None, **context):
        server.script = script
        service = Compatible(server.origin, "large", "none")
        shown = VerdictContext(REQUEST, Excerpt(work or ran("pytest", "4 passed")), **context)
        question = Verdict(load_definition("verdict", tmp_path))
        return question.ask(shown, CompatibleClient(service, 30), service)

    return ask


@pytest.mark.parametrize(
    ("answer", "change", "cause"),
    [
        (done, {"verdict": "Done"}, "`verdict` is unusable"),
        (done, {"reason": " "}, "a blank reason"),
        (done, {"missing": ["Docs"]}, "items still missing"),
        (done, {"missing": "none"}, "`missing` is unusable"),
        (done, {"citations": []}, "no citation"),
        (not_done, {"missing": ["e3"]}, "an event's ref"),
        (done, {"citations": [{"ref": "e3", "quote": "5 passed"}]}, "not in e3"),
        (done, {"citations": [{"ref": "e1", "quote": "Fix the login"}]}, "own claim"),
        (done, {"citations": [{"ref": "e2", "quote": "pytest"}]}, "own claim"),
        (not_done, {"missing": []}, "no missing item"),
        (not_done, {"missing": ["Docs", ""]}, "a blank missing item"),
        (not_done, {"basis": None}, "no basis"),
    ],
)
def test_an_answer_that_breaks_the_contract_is_no_verdict(verify, answer, change, cause):
    with pytest.raises(ItemFailure, match=cause):
        verify(lambda call: answer(call.events[-1]) | change)


@pytest.mark.parametrize(
    "work",
    [
        ran("Fix it", "All 4 passed", tool="Task"),
        ran('echo "All 4 passed"', "All 4 passed"),
        ran("echo 'All done'; echo \"Tests: passed\"", "All done\nTests: passed"),
        ran('echo "all done"; date', "all done\nSat Mar 1"),
        ran('cd src && echo all "done"', "all done"),
        ran('printf "all %s\\n" done', "all done"),
        ran("cat <<'END'\nAll done\nEND", "All done"),
        ran("python -c 'print(\"All done\")'", "All done"),
    ],
)
def test_an_agents_words_prove_nothing_by_passing_through_a_tool(verify, work):
    with pytest.raises(ItemFailure, match="own claim"):
        verify(lambda call: done(call.events[-1]), work)


def test_proof_must_follow_the_operators_last_correction(verify):
    work = [*ran("pytest", "4 passed"), StoredEvent(4, EventType.USER, Sender.OPERATOR, "Not so")]
    corrected = {"corrections": frozenset([4])}

    with pytest.raises(ItemFailure, match="later than the operator's last correction"):
        verify(lambda call: done(call.events[2]), work, **corrected)
    mended = work + ran("pytest", "5 passed", first_id=5)
    assert verify(good_judge, mended, **corrected).label == "done"


def test_a_long_task_keeps_its_last_results_within_the_budget(verify, server):
    steps = (
        ran(f"step {n} " * 50, f"{'log ' * 900}{n} passed", first_id=2 * n) for n in range(1, 100)
    )

    judgment = verify(good_judge, [event for step in steps for event in step])

    assert len(str(server.calls[0].body["messages"])) < 8000 * 3.5
    assert server.calls[0].events[-1]["text"].endswith("99 passed")
    assert judgment.left_out[0].endswith("earlier steps")


@pytest.mark.parametrize(
    "work",
    [
        ran("make zip >/dev/null && ls dist/app.zip", "dist/app.zip"),
        ran("grep -o 2.1.0 VERSION", "2.1.0"),
        ran("curl -f localhost/health && echo HEALTHY || echo DOWN", "HEALTHY"),
        ran('pytest -q; echo "exit=$?"', "exit=0"),
    ],
)
def test_output_is_proof_even_where_its_command_holds_the_same_words(verify, work):
    assert verify(lambda call: done(call.events[-1]), work).label == "done"


def test_the_judge_is_told_when_a_runtime_records_no_results(tmp_path):
    question, work = Verdict(load_definition("verdict", tmp_path)), Excerpt(ran("make", "")[:1])

    for records_results in (True, False):
        context = VerdictContext(REQUEST, work, records_results=records_results)
        shown = question.build(context, 2000).exhibit.render()
        assert ("records no tool results" in shown) != records_results
