"""Every question, against the rules of each server that people run themselves."""

from dataclasses import replace
from functools import partial

import pytest

from oko.model.compatible import Compatible, CompatibleClient
from oko.model.exchange import Request
from oko.model.failures import ServiceFailure, TooLong
from oko_actors.stages import QUESTIONS, load_questions
from support import vendors
from support.contexts import CONTEXTS, LONG_MESSAGE

BASE_PATHS = {
    vendors.ollama: "",
    vendors.llama_cpp: "",
    vendors.vllm: "/v1/",
    vendors.lm_studio: "/v1",
}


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


def test_a_wrong_base_path_is_the_services_failure(ask):
    with pytest.raises(ServiceFailure):
        ask(vendors.lm_studio, "reading", path="/elsewhere")
