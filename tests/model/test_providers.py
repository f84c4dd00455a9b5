"""Each provider that Oko knows by name, against its stand-in."""

import json
from dataclasses import replace

import pytest

from oko.model.compatible import Compatible
from oko.model.exchange import Request
from oko.model.failures import ItemFailure, ServiceFailure, TooLong
from oko.model.named import NAMED_KINDS, origin_of
from oko.model.providers import EFFORTS, PROVIDERS
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.stages import load_questions
from support.contexts import CONTEXTS, LONG_MESSAGE
from support.model_server import Http
from support.providers import CACHED, KEY, RETIRED, STAND_INS, THOUGHT, DeepSeek

HOSTED = [name for name in PROVIDERS if name != "ollama"]


@pytest.fixture
def settings(tmp_path):
    return Settings.read({"HOME": str(tmp_path)})


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    return load_questions(tmp_path_factory.mktemp("home"))


@pytest.fixture
def serve(server):
    def start(provider, **state):
        server.script = STAND_INS[provider](**state)
        return NAMED_KINDS[provider](server.origin, server.script.model, KEY)

    return start


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_question_is_answered_at_once_and_nothing_is_kept(
    serve, server, settings, questions, provider
):
    service = serve(provider)

    for name, question in questions.items():
        question.ask(CONTEXTS[name], service.client(settings), service)

    assert [call.question for call in server.calls] == list(questions)
    assert server.script.kept == []


@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_judgment_comes_of_a_prompt_that_did_not_fit(serve, settings, questions, provider):
    service, context = serve(provider, window=12_000), CONTEXTS["reading"]
    context = replace(context, message=replace(context.message, text=LONG_MESSAGE))

    judgment = questions["reading"].ask(context, service.client(settings), service)

    assert judgment.left_out == ["the middle of the message"]


@pytest.mark.parametrize("provider", HOSTED)
def test_reasoning_and_cached_tokens_are_counted_at_any_effort(serve, settings, provider):
    service = serve(provider)
    for effort in EFFORTS:
        client = replace(service, reasoning=effort).client(settings)
        client.probe()

        [call] = client.calls
        assert call.tokens == (100, 10 + THOUGHT)
        assert (call.cache_read_tokens, call.reasoning_tokens) == (CACHED, THOUGHT)
        assert call.cache_write_tokens == (5 if provider == "anthropic" else 0)


@pytest.mark.parametrize(
    ("provider", "effort", "sent"),
    [
        ("openai", "low", {"reasoning_effort": "low"}),
        ("openrouter", "high", {"reasoning": {"effort": "high"}}),
        ("deepseek", "none", {"thinking": {"type": "disabled"}}),
        ("anthropic", "none", {"thinking": {"type": "disabled"}}),
        ("ollama", None, {"reasoning_effort": "none", "temperature": 0}),
        ("ollama", "high", {"reasoning_effort": "high"}),
    ],
)
def test_the_effort_is_asked_for_in_the_providers_words(
    serve, server, settings, provider, effort, sent
):
    replace(serve(provider), reasoning=effort).client(settings).probe()

    assert server.calls[0].body.items() >= sent.items()


def test_extra_fields_are_merged_and_a_null_takes_one_out(serve, server, settings):
    extra = {"provider": {"zdr": True}, "plugins": None}

    replace(serve("openrouter"), extra=extra).client(settings).probe()

    body = server.calls[0].body
    assert set(body["provider"]) == {"require_parameters", "data_collection", "zdr"}
    assert "plugins" not in body


@pytest.mark.parametrize(
    ("model", "words", "is_explicit", "is_marked"),
    [
        ("gpt-6-luna", 1000, True, True),
        ("gpt-5.6-sol", 100, True, False),
        ("gpt-5.4", 1000, False, False),
    ],
)
def test_openai_is_paid_to_cache_only_what_repeats(
    serve, server, settings, model, words, is_explicit, is_marked
):
    service = serve("openai").with_model(model)
    server.script = lambda call: "{}"

    service.client(settings).ask(Request("q", "word " * words, "Data", {"type": "object"}))

    body = server.calls[0].body
    assert (body.get("prompt_cache_options") == {"mode": "explicit"}) is is_explicit
    assert ("prompt_cache_breakpoint" in json.dumps(body["messages"][0])) is is_marked
    assert body["messages"][1] == {"role": "user", "content": "Data"}


@pytest.mark.parametrize("provider", HOSTED)
def test_a_dead_key_no_credit_and_a_retired_model_are_certain(serve, settings, provider):
    def cause(service):
        with pytest.raises(ServiceFailure) as raised:
            service.client(settings).probe()
        assert raised.value.is_certain
        return str(raised.value)

    dead = "the key is not accepted" if provider == "gemini" else "HTTP 401"
    assert dead in cause(replace(serve(provider), key="dead-key"))
    assert "model is not served there" in cause(serve(provider).with_model(RETIRED))
    spent = "day's quota is spent" if provider == "gemini" else "no credit left"
    assert spent in cause(serve(provider, has_credit=False))


@pytest.mark.parametrize(
    ("provider", "offered"),
    [
        ("anthropic", ["claude-sonnet-5-6", "claude-haiku-4-5-20251001"]),
        ("openai", ["gpt-6-luna", "gpt-5.4"]),
        *(
            (name, [STAND_INS[name].model])
            for name in ("gemini", "openrouter", "deepseek", "ollama")
        ),
    ],
)
def test_only_current_models_that_can_judge_are_offered(serve, provider, offered):
    assert [model.name for model in serve(provider).current_models()] == offered


@pytest.mark.parametrize("provider", HOSTED)
def test_the_check_tells_a_dead_key_and_a_missing_model(serve, server, settings, provider):
    service = serve(provider)

    good = service.check(settings)

    assert (good.bearer_accepted, good.model_refusal) == (True, None)
    assert not replace(service, key="dead-key").check(settings).bearer_accepted
    assert bool(service.with_model(RETIRED).check(settings).model_refusal) is (provider != "azure")
    assert not any(call.sent for call in server.calls)


@pytest.mark.parametrize(
    ("provider", "alias"),
    [
        ("anthropic", "claude-haiku-4-5"),
        ("ollama", "qwen3"),
        ("openrouter", "anthropic/claude-sonnet-5.6:nitro"),
    ],
)
def test_an_alias_is_no_missing_model(serve, settings, provider, alias):
    assert serve(provider).with_model(alias).check(settings).model_refusal is None


def test_an_unknown_service_that_refuses_schemas_is_asked_for_json_from_then_on(server, settings):
    server.script = DeepSeek()
    service = Compatible(server.origin, DeepSeek.model, KEY)

    service.client(settings).probe()
    service.client(settings).probe()

    forms = [call.body["response_format"]["type"] for call in server.calls]
    assert forms == ["json_schema", "json_object", "json_object"]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [("ready", "ignores the schema"), ('```json\n{"ready": true}\n```', "in a code fence")],
)
def test_the_probe_fails_a_service_that_ignores_the_schema(server, settings, answer, fault):
    server.script = lambda call: answer

    with pytest.raises(ServiceFailure, match=f"returned no usable probe answer.*{fault}"):
        Compatible(server.origin, "large", KEY).client(settings).probe()


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ("max_tokens", ItemFailure),
        ("refusal", ItemFailure),
        ("model_context_window_exceeded", TooLong),
    ],
)
def test_an_unfinished_message_is_no_answer(serve, server, settings, ending, kind):
    client = serve("anthropic").client(settings)
    message = {"content": [{"type": "text", "text": "{}"}], "stop_reason": ending}
    server.script = lambda call: Http(200, message)

    with pytest.raises(ItemFailure) as raised:
        client.ask(Request("reading", "", "Data"))

    assert type(raised.value) is kind


@pytest.mark.parametrize(
    ("origin", "vendor", "billing", "url"),
    [
        ("https://api.openai.com", "openai", "metered", "/v1"),
        ("https://openrouter.ai", "openrouter", "metered", "/api/v1"),
        ("https://acme.openai.azure.com", "azure", "metered", "/openai/v1"),
        ("https://generativelanguage.googleapis.com", "google", "metered", "/v1beta/openai"),
        ("https://api.anthropic.com", "anthropic", "metered", "/v1"),
        ("https://models.example", None, "metered", "/v1"),
        ("http://localhost:8080", None, "metered", "/v1"),
    ],
)
def test_an_origin_alone_is_known_by_its_host(origin, vendor, billing, url):
    service = Compatible(origin, "large", KEY)

    assert (service.vendor, service.billing) == (vendor, billing)
    assert service.transport(1).url_of(origin, "/v1/models") == f"{origin}{url}/models"


def test_azure_needs_its_resource():
    assert origin_of("azure", None, "Acme") == "https://acme.openai.azure.com/openai/v1"
    for resource in (None, "evil.example/"):
        with pytest.raises(Refusal, match="give it with --resource"):
            origin_of("azure", None, resource)


@pytest.mark.parametrize("host", ["192.168.1.20", "100.64.0.7", "host.docker.internal", "gpu"])
def test_plain_http_to_a_private_host_needs_permission(host):
    with pytest.raises(Refusal, match="--allow-http permits that"):
        Compatible(f"http://{host}:8000", "large", KEY)

    assert Compatible(f"http://{host}:8000", "large", KEY, allows_http=True).billing == "metered"


@pytest.mark.parametrize("host", ["models.example", "8.8.8.8", "134744072"])
def test_plain_http_to_a_public_host_is_never_permitted(host):
    with pytest.raises(Refusal, match=r"would send the key unprotected$"):
        Compatible(f"http://{host}", "large", KEY, allows_http=True)
