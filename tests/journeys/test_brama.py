"""Brama as the default service, from a whole run to its diagnostics."""

import pytest

from support import brama
from support.brama import Brama, error
from support.scripted_judge import good_judge
from support.transcripts import Claude


@pytest.fixture
def gateway(oko, server):
    server.script = Brama()
    oko.environment |= brama.settings(server)
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order!").write(oko.user_home)
    return server


def test_a_signed_run_reads_by_decision_and_cites_by_chat(oko, gateway):
    gateway.script = Brama(is_bound=False)

    report = oko.json("run", OKO_MODEL_AGENT_AUTH_SECRET=brama.SECRET)

    assert report["complete"]
    assert [defect["judgedBy"] for defect in report["defects"]] == ["best"]
    readings = [(m["kind"], m["frustrated"], m["readBy"]) for m in oko.json("messages", "list")]
    assert readings == [("task", False, "acme/m1"), ("correction", True, "acme/m1")]
    assert {call.question for call in gateway.calls if call.path == "/v1/decisions"} == {"reading"}
    counted = {"calls": 2, "inputTokens": 240, "outputTokens": 80, "cost": None}
    assert counted.items() <= report["usage"]["reading"].items()


def test_a_retryable_refusal_is_waited_out_and_a_final_one_stops_the_pass(oko, gateway):
    refusals = [error(503, "dependency_unavailable", retryable=True)]

    def judge(call):
        if call.question != "reading":
            return error(503, "credential_unauthorized")
        return refusals.pop() if refusals else good_judge(call)

    gateway.script = Brama(judge)

    report = oko.json("run", status=1, OKO_BRAMA_CHAT_ALIAS="acme/m2")

    assert report["coverage"]["reading"]["judged"] == 2
    assert "acme/m2 refused the reflection with HTTP 503" in report["refusal"]
    assert "restore the route's grant" in report["refusal"]
    assert oko.json("passes", "list")[0]["state"] == "stopped"


def test_check_asks_no_model_and_tells_its_failures_apart(oko, gateway):
    assert oko.json("gateway", "check")["readiness"]["ready"] is True
    refused = oko.json("gateway", "check", status=1, BRAMA_TOKEN="another")["gatewayFailure"]
    unsafe = oko.json("gateway", "check", status=1, BRAMA_URL="http://brama.example")
    gateway.script = Brama(is_ready=False)
    unready = oko.json("gateway", "check")

    assert (refused["attempted"], refused["status"]) == (True, 401)
    assert unsafe["gatewayFailure"]["attempted"] is False
    assert unready["bearerAccepted"]
    assert unready["gatewayFailure"]["operation"] == "GET /readyz"
    assert unready["readiness"]["reason"] == "sign-in failed"
    assert not any(call.sent for call in gateway.calls)


def test_the_probe_asks_each_alias_that_it_names(oko, gateway):
    assert oko.json("tasks", "judge", "--probe")["healthy"]
    assert [call.body["model"] for call in gateway.calls] == ["decision-model", "best"]

    working, forbidden = gateway.script, brama.error(403, "forbidden")
    gateway.script = lambda call: forbidden if call.body["model"] == "best" else working(call)

    assert "best refused the probe" in oko.json("tasks", "judge", "--probe", status=1)["refusal"]

    gateway.script = lambda call: brama.Http(200, {"answers": {}})

    assert "returned no usable probe answer" in oko("tasks", "judge", "--probe", status=1).stderr
    assert oko.json("tasks", "judge")["healthy"] is False


def test_a_router_gets_bramas_bearer_and_never_the_declared_key(oko, gateway):
    oko("model-service", "set", "--origin", "https://models.example", "--model", "m", stdin="key")

    sent = oko("gateway", "send", "--prompt", "Hello", "--router", gateway.origin)

    assert sent.stdout == "You said: Hello\n"
    assert gateway.calls[0].headers["authorization"] == f"Bearer {brama.TOKEN}"
