"""Every question, against each compatible service's own rules."""

from dataclasses import replace
from functools import partial

import pytest

from oko.model.compatible import Compatible, CompatibleClient
from oko.model.exchange import Request
from oko.model.failures import ServiceFailure, TooLong
from oko_actors.stages import QUESTIONS, load_questions, packaged_cases
from support import vendors

BASE_PATHS = {
    vendors.openai: "/v1",
    vendors.openrouter: "/api/v1",
    vendors.ollama: "",
    vendors.llama_cpp: "",
    vendors.vllm: "/v1/",
    vendors.lm_studio: "/v1",
}
STEPS = ["you: Sort by date", "agent: Sorted by name.", "you: Wrong order"]
SESSION = "you 1: Sort by date\nagent: Sorted by name.\nyou 2: Wrong order"
OWED = {"steps": STEPS, "title": "Sort by date", "state": "contradicted"}
# A whole session would not fit these services' small window.
SHORT_CASES = {
    "review": {"session": SESSION},
    "verdict": {"session": SESSION, "number": "1"},
    "followup": {"owed": OWED, "later": [OWED]},
}
CONTEXTS = {case.question: case.context for case in reversed(packaged_cases())} | {
    question: QUESTIONS[question].example(case) for question, case in SHORT_CASES.items()
}
LONG_MESSAGE = "That is wrong. " + "one more line of a log\n" * 3000


@pytest.fixture
def ask(server, tmp_path):
    def run(vendor, question, message=None, path=None, context_tokens=None):
        server.script = partial(vendor, window=12_000)
        origin = server.origin + (path or BASE_PATHS[vendor])
        service = Compatible(origin, "large", "none", context_tokens=context_tokens)
        context = CONTEXTS[question]
        if message:
            context = replace(context, message=replace(context.message, text=message))
        asked = load_questions(tmp_path)[question]
        return asked.ask(context, CompatibleClient(service, 30), service)

    return run


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("vendor", BASE_PATHS)
def test_the_first_request_is_accepted_and_its_answer_read(ask, server, vendor, question):
    assert ask(vendor, question).reply.model == "large"
    assert len(server.calls) == 1


@pytest.mark.parametrize("vendor", BASE_PATHS)
def test_no_judgment_comes_of_a_prompt_that_did_not_fit(ask, server, vendor):
    judgment = ask(vendor, "reading", LONG_MESSAGE)

    assert len(server.calls[-1].material) < 12_000
    assert judgment.left_out == ["the middle of the message"]


@pytest.mark.parametrize("vendor", BASE_PATHS)
def test_a_declared_context_size_is_kept_to_at_once(ask, server, vendor):
    assert ask(vendor, "reading", LONG_MESSAGE, context_tokens=4096).label == "correction"
    assert len(server.calls) == 1


def test_a_silent_cut_is_named(server):
    server.script = partial(vendors.ollama, window=12_000)
    client = CompatibleClient(Compatible(server.origin, "large", "none"), 30)

    with pytest.raises(TooLong, match=r"read only 3,000 tokens.*--context-tokens"):
        client.ask(Request("prompt", "", LONG_MESSAGE))


@pytest.mark.parametrize("vendor", [vendors.openai, vendors.openrouter, vendors.lm_studio])
def test_a_wrong_base_path_is_the_services_failure(ask, vendor):
    with pytest.raises(ServiceFailure):
        ask(vendor, "reading", path="/elsewhere")
