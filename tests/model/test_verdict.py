"""The verdict's reply contract, and what may stand as proof."""

import pytest

from oko.evaluation.cases import steps_of
from oko.model.compatible import Compatible, CompatibleClient
from oko.model.failures import ItemFailure
from oko.questions.outcomes import Request
from oko.questions.verdict import Verdict, VerdictContext
from support.model_server import ModelServer
from support.scripted_judge import done, good_judge, not_done


def ran(command, output, tool="Bash"):
    return [f"{tool}: {command}", f"ok: {output}"]


def context_of(work, complaints=(), **others):
    message, *steps = steps_of(["you: Fix the login", *work])
    return VerdictContext(
        Request(message, complaints=[steps[n] for n in complaints]), steps, **others
    )


@pytest.fixture(scope="module")
def server():
    started = ModelServer()
    yield started
    started.close()


@pytest.fixture
def verify(server, tmp_path):
    def ask(script, work=None, complaints=()):
        server.script = script
        service = Compatible(server.origin, "large", "none")
        shown = context_of(work or ran("pytest", "4 passed"), complaints)
        return Verdict.load(tmp_path).ask(shown, CompatibleClient(service, 30), service)

    return ask


@pytest.mark.parametrize(
    ("answer", "change", "cause"),
    [
        (done, {"state": "Done"}, "`state` is unusable"),
        (done, {"reason": " "}, "a blank reason"),
        (done, {"missing": ["Docs"]}, "items still missing"),
        (done, {"missing": "none"}, "`missing` is unusable"),
        (done, {"citations": []}, "no citation"),
        (not_done, {"missing": ["e3"]}, "an event's ref"),
        (done, {"citations": [{"ref": "e3", "quote": "5 passed"}]}, "not in e3"),
        (done, {"citations": [{"ref": "e1", "quote": "Fix the login"}]}, "own claim"),
        (done, {"citations": [{"ref": "e2", "quote": "pytest"}]}, "own claim"),
        (done, {"state": "dropped"}, "the operator's later words"),
        (not_done, {"missing": []}, "no missing item"),
        (not_done, {"missing": ["Docs", ""]}, "a blank missing item"),
        (not_done, {"state": "not_done"}, "`state` is unusable"),
    ],
)
def test_an_answer_that_breaks_the_contract_is_no_verdict(verify, answer, change, cause):
    with pytest.raises(ItemFailure, match=cause):
        verify(lambda call: answer(call.events[-1]) | change)


@pytest.mark.parametrize(
    "work",
    [
        ran("Fix it", "All 4 passed", tool="Task"),
        ran("task_id: a1", "<task_type>local_agent</task_type> passed", tool="TaskOutput"),
        ran("1. Fix it: done", "Plan updated", tool="update_plan"),
        ran("Fix it: completed", "Fix it: completed", tool="TodoWrite"),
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
    work = [*ran("pytest", "4 passed"), "you: Not so"]

    for cited in (2, 3):
        with pytest.raises(ItemFailure, match="later than the last correction about it"):
            verify(lambda call, cited=cited: done(call.events[cited]), work, [2])
    assert verify(good_judge, work + ran("pytest", "5 passed"), [2]).label == "done"


def test_a_long_task_keeps_its_last_results_within_the_budget(verify, server):
    steps = (ran(f"step {n} " * 50, f"{'log ' * 900}{n} passed") for n in range(1, 150))

    judgment = verify(good_judge, [event for step in steps for event in step])

    assert len(str(server.calls[-1].body["messages"])) < 8000 * 3.5
    assert server.calls[-1].events[-1]["text"].endswith("149 passed")
    assert judgment.left_out[0].endswith("earlier steps")


@pytest.mark.parametrize(
    "work",
    [
        ran("make zip >/dev/null && ls dist/app.zip", "dist/app.zip"),
        ran("grep -o 2.1.0 VERSION", "2.1.0"),
        ran("curl -f localhost/health && echo HEALTHY || echo DOWN", "HEALTHY"),
        ran('pytest -q; echo "exit=$?"', "exit=0"),
        ran("task_id: b1", "<task_type>local_bash</task_type> 4 passed", tool="TaskOutput"),
        ran("cell_id: 7", "4 passed", tool="wait"),
        ran("cat > t.py <<'END'\n# 4 passed\nEND\npytest", "4 passed"),
        ran("cat <<END > notes\n4 passed\nEND\npytest", "4 passed"),
        ran("cat <<END\nTesting\nEND\npytest -k '4 or passed'", "4 passed"),
    ],
)
def test_output_is_proof_even_where_its_command_holds_the_same_words(verify, work):
    assert verify(lambda call: done(call.events[-1]), work).label == "done"


def test_the_judge_is_told_when_a_runtime_records_no_results(tmp_path):
    for records_results in (True, False):
        context = context_of(["Bash: make"], records_results=records_results)
        shown = Verdict.load(tmp_path).build(context, 2000).exhibit.render()
        assert ("records no tool results" in shown) != records_results
