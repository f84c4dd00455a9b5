"""The OpenAI-compatible client, and how it sorts failures."""

import pytest

from oko.model.compatible import CompatibleClient
from oko.model.exchange import Request
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TooLong, Wait
from oko.model.services import Compatible
from support.model_server import Http, completion

KEY = "key/with+signs-0123456789"


def ask(server, reply, path="", seconds=30):
    server.script = reply if callable(reply) else lambda call: reply
    client = CompatibleClient(Compatible(server.origin + path, "large", KEY), seconds)
    return client.ask(Request("reading", "Fixed part", "Data", {"type": "object"}))


@pytest.mark.parametrize(
    ("given", "asked"),
    [("", ""), ("/v1", ""), ("/api/v1", "/api"), ("/v1/chat/completions", "")],
)
def test_it_posts_a_strict_schema_to_the_chat_route(server, given, asked):
    reply = ask(server, "{}", given)

    [call] = server.calls
    assert (reply.text, reply.model, reply.input_tokens) == ("{}", "large", 100)
    assert call.path == f"{asked}/v1/chat/completions"
    assert call.headers["authorization"] == f"Bearer {KEY}"
    assert call.body["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Http(429, {"error": {"code": "rate_limit_exceeded"}}), Wait),
        (Http(503, "Loading model"), Wait),
        (Http(200, {"error": {"code": 502, "message": "Provider down"}}), Wait),
        (Http(429, {"error": {"code": "insufficient_quota"}}), ServiceFailure),
        (Http(401, "no"), ServiceFailure),
        (Http(404, "no such model"), ServiceFailure),
        (Http(307, "", {"Location": "/elsewhere"}), ServiceFailure),
        (Http(200, "<html>Welcome</html>"), ServiceFailure),
        (Http(400, {"error": {"code": "context_length_exceeded"}}), TooLong),
        (Http(400, "bad request"), ItemFailure),
        (Http(200, completion('{"kind": ', "length")), ItemFailure),
        (Http(200, "x" * (4 * 2**20 + 1)), ItemFailure),
    ],
    ids=lambda value: str(value)[:70],
)
def test_failures_are_sorted_by_what_happens_next(server, reply, kind):
    with pytest.raises(ModelFailure) as raised:
        ask(server, reply)

    assert type(raised.value) is kind
    assert len(server.calls) == 1


def test_retry_after_is_kept(server):
    with pytest.raises(Wait) as raised:
        ask(server, Http(429, "", {"Retry-After": 7}))

    assert raised.value.seconds == 7


@pytest.mark.parametrize("echo", [KEY, KEY.replace("/", "\\/"), KEY.replace("/", "%2F")])
def test_an_echoed_key_is_blanked(server, echo):
    with pytest.raises(ServiceFailure, match=r"Incorrect key \[key\]\.$"):
        ask(server, Http(401, f"Incorrect key {echo}."))
