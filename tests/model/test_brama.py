"""The Brama client, and how it sorts Brama's refusals."""

import pytest

from oko.model import brama
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko_actors.stages import load_questions, packaged_cases
from support.brama import TOKEN, Brama, error
from support.model_server import Http, completion

CASES = packaged_cases()


@pytest.fixture
def ask(server, tmp_path):
    def run(script, question="reflection"):
        server.script = script if callable(script) else lambda call: script
        service = brama.Brama(server.origin, "best", TOKEN)
        context = next(case.context for case in CASES if case.question == question)
        asked = load_questions(tmp_path)[question]
        return asked.ask(context, brama.BramaClient(service, 30), service)

    return run


def test_the_signature_matches_bramas_vector(monkeypatch):
    monkeypatch.setattr(brama.time, "time", lambda: 1700000000)
    service = brama.Brama("https://brama.example", "best", TOKEN, "oko", "test-secret")

    assert brama.signature(service, b'{"a":1}') == {
        "x-agent-id": "oko",
        "x-agent-timestamp": "1700000000",
        "x-agent-signature": "d705b8f2f8153575ad0528c97133e291d017fe0ae97848ae99500763563567bd",
    }


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(400, "invalid_request"), ServiceFailure),
        (error(400, "context_length_exceeded"), TooLong),
        (error(401, "unauthenticated"), ServiceFailure),
        (error(403, "forbidden"), ServiceFailure),
        (Http(413, "length limit exceeded"), TooLong),
        (error(426, "secure_transport_required"), ServiceFailure),
        (error(429, "provider_rate_limited", True), Wait),
        (error(429, "subscription_unavailable", True), Wait),
        (error(500, "internal_error"), ServiceFailure),
        (error(502, "provider_quota_exhausted"), ServiceFailure),
        (error(502, "provider_failure"), ItemFailure),
        (error(502, "provider_failure", message="maximum context length is 4096"), TooLong),
        (error(502, "provider_failure", message="provider answered 401"), ServiceFailure),
        (error(502, "decision_contract_violated"), ItemFailure),
        (error(503, "dependency_unavailable", True), Wait),
        (error(503, "alias_unserviceable"), ServiceFailure),
        (error(503, "credential_unauthorized"), ServiceFailure),
        (error(503, "subscription_reauthorization_required"), ServiceFailure),
        (error(504, "dependency_timeout", True), Wait),
        (Http(502, "<html>Bad gateway</html>"), Wait),
        (Http(200, completion('{"operatorCitation": {"ref', "stop")), ItemFailure),
    ],
    ids=lambda value: str(value)[:110],
)
def test_failures_are_sorted_by_retryable_and_not_by_status(ask, reply, kind):
    with pytest.raises(ModelFailure) as raised:
        ask(reply)

    assert type(raised.value) is kind


@pytest.mark.parametrize(
    ("older", "question", "lack"),
    [
        (Brama(has_decisions=False), "reading", "too old to make decisions"),
        (Brama(has_schemas=False), "reflection", "too old to take a schema"),
    ],
)
def test_an_older_brama_is_told_apart(ask, older, question, lack):
    with pytest.raises(ServiceFailure, match=lack):
        ask(older, question)


def test_a_decision_on_the_kind_alone_is_refused(ask):
    reply = Http(200, {"route": "acme/m1", "answers": {"kind": {"choice": "task"}}})

    with pytest.raises(ItemFailure, match="acme/m1 answered no frustration choice this reading"):
        ask(reply, "reading")


def test_a_decision_need_not_state_its_confidence(ask):
    answers = {"kind": {"choice": "task"}, "frustration": {"choice": "calm"}}

    assert ask(Http(200, {"answers": answers}), "reading").details["confidence"] is None
