"""Choosing a provider by name, and a run on each one's stand-in."""

import json
import re

import pytest

from support.model_server import Http
from support.providers import KEY, RETIRED, STAND_INS, THOUGHT
from support.scripted_judge import good_judge
from support.transcripts import Claude
from support.web import Served

SLOW = pytest.mark.slow


def naming(server, provider, **state):
    server.script = STAND_INS[provider](**state)
    return "model-service", "set", "--provider", provider, "--origin", server.origin


@pytest.mark.parametrize(
    "provider",
    [name if name == "anthropic" else pytest.param(name, marks=SLOW) for name in STAND_INS],
)
def test_a_run_passes(oko, server, provider):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    key = "" if provider == "ollama" else KEY
    chosen = oko.json(*naming(server, provider), "--model", server.script.model, stdin=key)
    assert (chosen["provider"], server.calls) == (provider, [])

    report = oko.json("run")

    assert (report["complete"], len(report["newDefects"]), server.script.kept) == (True, 1, [])
    each = 10 if provider == "ollama" else 10 + THOUGHT
    assert oko.sql("SELECT sum(output_tokens) FROM calls") == [(each * len(server.calls),)]
    assert oko.json("doctor")["healthy"]


@SLOW
@pytest.mark.processes
@pytest.mark.parametrize(
    ("provider", "fault", "cause"),
    [
        ("gemini", {"key": "dead-key"}, "the key is not accepted"),
        ("gemini", {"has_credit": False}, "the day's quota is spent"),
        ("anthropic", {"has_credit": False}, "no credit left"),
        ("openai", {"model": RETIRED}, "model is not served there"),
        ("deepseek", {"model": RETIRED}, "model is not served there"),
    ],
)
def test_a_fault_of_the_account_stops_within_one_round(oko, server, provider, fault, cause):
    Claude().turns(20).write(oko.user_home)
    command = naming(server, provider, has_credit=fault.get("has_credit", True))
    oko(*command, "--model", fault.get("model", server.script.model), stdin=fault.get("key", KEY))

    report = oko.json("run", status=1, OKO_JUDGE_CONCURRENCY=4)

    assert cause in report["refusal"]
    assert 1 <= len(server.calls) <= 4
    assert oko.json("tasks", "judge")["healthy"] is False


@SLOW
@pytest.mark.processes
def test_ollama_gets_one_call_at_a_time(oko, server):
    Claude().turns(20).write(oko.user_home)
    assert oko.json(*naming(server, "ollama"), "--model", "qwen3:latest")["contextTokens"] == 4096

    assert oko.json("run")["complete"]

    assert server.most_in_flight == 1


def test_models_are_listed_off_a_terminal_and_offered_on_one(oko, server):
    refusal = oko(*naming(server, "openai"), stdin=KEY, status=1).stderr
    assert refusal.endswith(": gpt-6-luna, gpt-5.4\n")
    assert not (oko.home / "judge-provider.json").exists()

    shown = oko.on_terminal(*naming(server, "ollama"), typed="7\n1\ny\n")

    assert "  1  qwen3:latest" in shown
    assert "not in the list" in shown
    assert f"qwen3:latest at {server.origin} answered." in shown
    assert [call.question for call in server.calls if call.sent] == ["probe"]


@SLOW
def test_the_effort_and_extra_fields_are_kept_and_sent(oko, server):
    command = (*naming(server, "openai"), "--model", "gpt-6-luna", "--reasoning", "low", "--extra")
    assert "cannot set `stream`" in oko(*command, '{"stream": true}', stdin=KEY, status=1).stderr
    assert "give a JSON object" in oko(*command, "flex", stdin=KEY, status=2).stderr

    chosen = oko.json(*command, '{"service_tier": "flex"}', stdin=KEY)
    oko("gateway", "send", "Hello")

    assert (chosen["reasoning"], chosen["extraFields"]) == ("low", "service_tier")
    sent = {"reasoning_effort": "low", "service_tier": "flex"}
    assert server.calls[0].body.items() >= sent.items()


@pytest.mark.parametrize(
    ("model", "state", "detail"),
    [
        (RETIRED, "failed", "was shut down on 2020-12-11"),
        pytest.param("gpt-5.4", "warning", "will be shut down on 2999-01-31", marks=SLOW),
        pytest.param("gpt-typo", "failed", "lists no model gpt-typo", marks=SLOW),
    ],
)
def test_the_doctor_looks_for_the_model(oko, server, model, state, detail):
    oko(*naming(server, "openai"), "--model", model, stdin=KEY)

    checks = oko.json("doctor", status=int(state == "failed"))["checks"]

    [check] = [check for check in checks if check["name"] == "model"]
    assert check["state"] == state
    assert detail in check["detail"]


def test_a_probe_that_is_answered_clears_the_ledgers_refusal(oko, model):
    Claude().turns(2).write(oko.user_home)
    oko("run", "--no-judge")
    model.script = lambda call: Http(400, "Not for you")
    oko("tasks", "read", status=1)
    assert "Not for you" in oko.json("stats", "snapshot")["coverage"]["refusal"]

    model.script = good_judge
    oko("tasks", "judge", "--probe")

    assert oko.json("stats", "snapshot")["coverage"]["refusal"] is None


@SLOW
def test_the_api_and_the_page_list_models_then_save_and_test(oko, server):
    server.script = STAND_INS["anthropic"]()
    served = Served(oko, "--no-workers")
    access = {"provider": "anthropic", "origin": server.origin, "key": KEY}
    [form_key] = {*re.findall(r'name="_form" value="(\w+)"', served.get("/model").text)}

    def post(operation, **fields):
        form = {"_form": form_key, "_back": "/model", "action": "set", **access, **fields}
        sent = served.client.post(f"/do/{operation}", data=form, headers=served.bearer)
        return served.get(sent.headers["location"]).text

    offer = served.call("tasks.judge_models", **access)
    assert offer["models"][0] == {"name": "claude-sonnet-5-6", "endsOn": None}
    refused = served.call("tasks.judge_models", 409, **access | {"key": "dead-key"})
    assert "HTTP 401" in json.dumps(refused)
    listed = post("tasks.judge_models")
    assert '<option value="claude-sonnet-5-6">' in listed
    assert '<option value="anthropic" selected>' in listed
    assert KEY not in listed

    choice = {"model": "claude-sonnet-5-6", "contextTokens": "9000", "_confirmed": "on"}
    assert "No model was called" in post("tasks.judge_provider", **choice)
    assert oko.json("model-service", "show")["contextTokens"] == 9000
    assert not any(call.sent for call in server.calls)
    assert f"{server.origin} answered." in post("tasks.judge_provider", **choice, _follow="on")
    assert oko.json("tasks", "judge")["healthy"] is True
