"""The OpenAI-compatible client, and how it sorts failures."""

import time
from itertools import count

import pytest

from oko.model.compatible import Compatible, CompatibleClient
from oko.model.exchange import Request
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, TimedOut, TooLong, Wait
from support.model_server import Http, completion

KEY = "key/with+signs-0123456789"
QUOTAS = ("insufficient_quota", "credit_balance_exhausted", "project_spend_limit_exceeded")
UNTIL_2100 = 4102444800 - time.time()
ECHOED = "response_format is not supported, and insufficient_quota"
UNFINISHED = ("length", "content_filter", "error")


def error(status, **fields):
    return Http(status, {"error": fields})


def ask(server, reply, path="", seconds=30):
    server.script = reply if callable(reply) else lambda call: reply
    client = CompatibleClient(Compatible(server.origin + path, "large", KEY), seconds)
    return client.ask(Request("reading", "Fixed part", "Data", {"type": "object"}))


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        *((given, "/v1") for given in ("", "/v1", "/v1/chat/completions")),
        *((given, "/api/v1") for given in ("/api", "/api/v1")),
        *((versioned, versioned) for versioned in ("/v1beta/openai", "/api/paas/v4")),
    ],
)
def test_it_posts_a_strict_schema_to_the_chat_route(server, given, asked):
    reply = ask(server, "{}", given)

    [call] = server.calls
    assert (reply.text, reply.model, reply.input_tokens) == ("{}", "large", 100)
    assert call.path == f"{asked}/chat/completions"
    assert call.headers["authorization"] == f"Bearer {KEY}"
    assert set(call.body) == {"model", "messages", "response_format"}
    assert call.body["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(429, code="rate_limit_exceeded"), Wait),
        (error(429, code="slow_down"), Wait),
        (error(503, code="server_is_overloaded"), Wait),
        (error(503, type="unavailable_error", message="Loading model"), Wait),
        *((error(status, code=status), Wait) for status in (408, 429, 502, 503)),
        (Http(402, "Try again", {"Retry-After": 3}), Wait),
        (error(200, code=502, message="Provider down"), Wait),
        (Http(200, {"choices": [{"error": {"code": 429}, "finish_reason": "error"}]}), Wait),
        *((error(429, type="insufficient_quota", code=code), ServiceFailure) for code in QUOTAS),
        (error(402, code=402, message="Insufficient credits"), ServiceFailure),
        (error(403, code=403, message="No permission"), ServiceFailure),
        (error(400, param="temperature", code="unsupported_value"), ServiceFailure),
        (error(400, param="response_format", message="Invalid schema"), ServiceFailure),
        (Http(401, "no"), ServiceFailure),
        (Http(404, "no such model"), ServiceFailure),
        (Http(307, "", {"Location": "/elsewhere"}), ServiceFailure),
        (Http(200, "<html>Welcome</html>"), ServiceFailure),
        (error(400, code="context_length_exceeded"), TooLong),
        (error(429, code="rate_limit_exceeded", message="Request too large for gpt"), TooLong),
        (error(500, type="exceed_context_size_error"), TooLong),
        (Http(200, completion("")), TooLong),
        (Http(400, "bad request"), ItemFailure),
        (error(400, message="Grammar compilation rate limit exceeded"), Wait),
        (error(529, type="overloaded_error"), Wait),
        (error(400, code="json_validate_failed", failed_generation=ECHOED), ItemFailure),
        (Http(429, [{"error": {"details": [{"quotaId": "RequestsPerMinute"}]}}]), Wait),
        (error(400, message="The input token count (9) exceeds the maximum"), TooLong),
        (error(403, code=403, message="Your input was flagged by moderation"), ItemFailure),
        (Http(200, {"choices": [{"message": {"content": None, "refusal": "No."}}]}), ItemFailure),
        *((Http(200, completion("{}", ending)), ItemFailure) for ending in UNFINISHED),
        (Http(200, "x" * (4 * 2**20 + 1)), ItemFailure),
    ],
    ids=lambda value: str(value)[:70],
)
def test_failures_are_sorted_by_what_happens_next(server, reply, kind):
    with pytest.raises(ModelFailure) as raised:
        ask(server, reply)

    assert type(raised.value) is kind
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": 7}, 7),
        ({"Retry-After": "0.5"}, 0.5),
        ({"Retry-After": 7, "retry-after-ms": 250}, 0.25),
        ({"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, pytest.approx(UNTIL_2100, abs=3600)),
        ({"Retry-After": "nan"}, None),
        ({"x-ratelimit-remaining-tokens": 0, "x-ratelimit-reset-tokens": "6m0.5s"}, 360.5),
    ],
)
def test_the_wait_that_a_service_asks_for_is_kept(server, headers, seconds):
    with pytest.raises(Wait) as raised:
        ask(server, Http(429, "", headers))

    assert raised.value.seconds == seconds


def test_a_delay_in_the_body_is_kept(server):
    with pytest.raises(Wait) as raised:
        ask(server, Http(429, [{"error": {"details": [{"retryDelay": "41s"}]}}]))

    assert raised.value.seconds == 41


def test_a_reply_that_never_ends_is_given_up(server):
    keep_alives = (time.sleep(0.05) or b" " for _ in count())

    with pytest.raises(TimedOut, match="did not finish its reply within 1 s"):
        ask(server, Http(200, keep_alives), seconds=1)


def test_a_missing_usage_is_no_count_of_zero(server):
    assert ask(server, Http(200, completion("{}") | {"usage": None})).input_tokens is None


@pytest.mark.parametrize("echo", [KEY, KEY.replace("/", "\\/"), KEY.replace("/", "%2F")])
def test_an_echoed_key_is_blanked(server, echo):
    with pytest.raises(ServiceFailure, match=r"Incorrect key \[key\]\.$"):
        ask(server, Http(401, f"Incorrect key {echo}."))
