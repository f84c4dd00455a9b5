"""Seeing what judging costs, and limiting it in dollars."""

from datetime import timedelta

import pytest

from support.command import wait_for
from support.model_server import Http, completion
from support.scripted_judge import good_judge
from support.transcripts import LONG_AGO, Claude
from support.web import Served

A_CALL = (100 * 10 + 10 * 100) / 1e6


def state_price(oko, text="input = 10, output = 100"):
    (oko.home / "prices.toml").write_text(f"scripted = {{ {text} }}")


def thinking(call):
    return Http(200, completion(good_judge(call), completion_tokens=1500, total_tokens=1600))


def cost_of(report):
    return sum(each["cost"] for each in report["usage"].values())


def test_a_call_keeps_the_price_that_it_had_and_an_unknown_one_is_said(oko, model):
    Claude("first").turns(1).write(oko.user_home)
    assert "price unknown" in oko("run", "--dry-run").stdout
    refused = oko("run", "--max-cost", 1, status=1).stderr
    assert "--max-cost needs the price of scripted" in refused
    assert "prices.toml" in oko("routines", "set", "--daily-cost", 1, status=1).stderr
    assert model.calls == []
    assert oko.json("run")["usage"]["reading"]["cost"] is None
    unpriced = len(model.calls)

    state_price(oko)
    Claude("second").turn("Add tax").write(oko.user_home)
    estimate, report = oko.json("run", "--dry-run"), oko.json("run")
    state_price(oko, "input = 0, output = 0")

    assert estimate["cost"] == pytest.approx(
        (estimate["inputTokens"] * 10 + estimate["outputTokens"] * 100) / 1e6
    )
    paid = A_CALL * (len(model.calls) - unpriced)
    assert cost_of(report) == pytest.approx(paid)
    for command in ("status", "report"):
        assert f"${paid:.4f} plus {unpriced} calls of unknown price" in oko(command).stdout


def test_a_dry_run_expects_the_output_that_this_model_has_taken(oko, model):
    model.script = thinking
    Claude("first").turns(1).write(oko.user_home)
    oko("run")
    Claude("second").turn("Add tax").turn("Add a list").write(oko.user_home)

    assert oko.json("run", "--dry-run")["questions"]["reading"]["outputTokens"] == 3000
    oko.choose(model, "another")
    assert oko.json("run", "--dry-run")["questions"]["reading"]["outputTokens"] < 300


@pytest.mark.processes
def test_max_cost_holds_with_a_thinking_model_and_buys_the_newest_session_whole(oko, model):
    model.script = thinking
    state_price(oko)
    Claude("old").turns(20).write(oko.user_home)
    newer = Claude("new", start=LONG_AGO + timedelta(days=9))
    newer.turn("Add tax").turn("Add a list").write(oko.user_home)

    report = oko.json("run", "--max-cost", "$1.10")

    assert 0.9 < cost_of(report) <= 1.1
    assert [t["state"] for t in oko.json("tasks", "list", "--session", "new")] == ["not_done"] * 2
    assert (
        "reached its limit: --max-cost 1.1" in report["coverage"]["reading"]["causes"][0]["cause"]
    )


@pytest.mark.slow
@pytest.mark.processes
def test_the_daily_cost_bounds_ticks_and_stops_them_if_the_price_is_lost(oko, model):
    def tick():
        ended = "SELECT not_asked, refusal FROM passes WHERE ended_at IS NOT NULL ORDER BY number"
        before = len(oko.sql(ended))
        oko.sql("UPDATE routines SET counted_from = '2000-1-1' WHERE name = 'task-control'")
        return wait_for(lambda: oko.sql(ended)[before:])[0]

    Claude().turns(40).write(oko.user_home)
    state_price(oko)
    oko("routines", "set", "--daily-cost", "0.05")
    oko.start_workers()

    limit, refusal = tick()
    assert ("the daily budget of $0.05" in limit, refusal) == (True, None)
    spent = oko.json("routines", "list")[0]["limits"]["costToday"]
    assert 0 < spent == pytest.approx(A_CALL * len(model.calls))
    assert f"${spent:.2f} of $0.05" in oko("routines", "list").stdout

    routes = oko.sql("SELECT routes FROM workers")
    oko.choose(model, "unlisted")
    wait_for(lambda: oko.sql("SELECT routes FROM workers") != routes)
    model.calls.clear()
    oko("routines", "set", "--daily-tokens", 10**9)
    assert "--daily-cost needs the price of unlisted" in tick()[1]
    assert model.calls == []

    oko("routines", "set", "--daily-cost", "none")
    assert tick() == (None, None)
    assert "tokens of unknown price" in oko("routines", "list").stdout


@pytest.mark.slow
@pytest.mark.processes
def test_the_api_takes_a_cost_limit_and_the_pages_and_eval_give_the_cost(oko, model):
    Claude().turns(30).write(oko.user_home)
    state_price(oko)
    oko.start_workers()
    served = Served(oko, "--no-workers")

    work = served.carry_out("run", maxCost=0.03)

    assert (work["state"], work["maxCost"]) == ("capped", 0.03)
    assert 0 < cost_of(work) <= 0.03
    for page in (f"/passes/{work['id']}", "/model"):
        assert f"${cost_of(work):.2f}" in served.get(page).text
    assert served.call("routines.limits", dailyCost=2)["dailyCost"] == 2
    assert "$0.00 of $2.00" in served.get("/fleet").text
    assert "$0.0040" in oko("eval", "--question", "reading", "--sample", 2).stdout
