"""Routines on one fleet and on several hosts, and the limits that they share."""

import json
import time
from datetime import timedelta
from itertools import pairwise

import pytest

from oko_actors.engine.stage import intake_route
from oko_store.fleet.jobs import LEASE_SECONDS
from support.command import wait_for
from support.model_server import Http
from support.scripted_judge import good_judge
from support.transcripts import Claude
from support.workshop import SHAPE

pytestmark = pytest.mark.processes


def routine(oko, name):
    return next(each for each in oko.json("routines", "list") if each["name"] == name)


def make_due(oko, *names):
    """As after ten days with no fleet."""
    query = "UPDATE routines SET counted_from = now() - interval '10 days' WHERE name = ANY(%s)"
    oko.sql(query, list(names))


def tick(oko, name):
    """Returns the run, once it has ended."""
    before = routine(oko, name)["lastRun"]
    make_due(oko, name)
    return wait_for(lambda: (last := routine(oko, name)["lastRun"]) != before and last)


def test_every_routine_runs_unaided_and_missed_ticks_are_one(oko, model):
    session = Claude().user("Sort by date").call("psql prod -c update").agent("Sorted by name.")
    session.turn("That is wrong").write(oko.user_home)
    names = [each["name"] for each in oko.json("routines", "list")]
    oko("routines", "pause", "signals")
    make_due(oko, *names)

    oko.start_workers()

    ended = "SELECT routine, refusal FROM passes WHERE ended_at IS NOT NULL ORDER BY 1"
    wait_for(lambda: len(oko.sql(ended)) == len(names) - 1)
    assert oko.sql(ended) == [(name, None) for name in names if name != "signals"]
    stats = oko.json("stats", "snapshot")
    assert (stats["read"], stats["tasks"]["not_done"], stats["oneOffs"]) == (2, 1, 1)
    assert len(oko.json("defects", "list")) == 1
    oko("routines", "resume", "signals")
    wait_for(lambda: routine(oko, "signals")["lastRun"])
    assert oko.sql("SELECT count(*) FROM passes") == [(len(names),)]


@pytest.mark.slow
def test_two_fleets_fire_each_tick_once(oko):
    oko("routines", "set", "prune", "--every", "2s")
    for host in ("one", "two"):
        oko.start_workers(2, OKO_HOST=host)

    started = "SELECT started_at FROM passes ORDER BY 1"
    ticks = wait_for(lambda: len(found := oko.sql(started)) >= 4 and found)

    assert all((b - a).total_seconds() >= 2 for (a,), (b,) in pairwise(ticks))


@pytest.mark.slow
def test_runs_never_overlap_and_each_keeps_its_stage_and_failure(oko, model):
    Claude().turn("Sort by date").write(oko.user_home)
    model.script = lambda call: Http(401)
    model.hold_after(0)
    oko("routines", "set", "task-control", "--every", "1s")
    oko.start_workers()
    wait_for(lambda: model.calls)

    assert "already running as pass-1" in oko("routines", "run", "task-control", status=1).stderr
    time.sleep(2.5)
    assert len(oko.json("passes", "list")) == 1
    oko("routines", "pause", "task-control")
    model.release()

    run = wait_for(lambda: routine(oko, "task-control")["lastRun"])
    assert (run["state"], run["stage"]) == ("stopped", "reading")
    assert "HTTP 401" in run["refusal"]
    assert "task-control failed" in oko("doctor", status=1).stdout


@pytest.mark.slow
def test_the_daily_budget_bounds_ticks_and_not_a_persons_run(oko, model):
    Claude().turns(40).write(oko.user_home)
    oko("routines", "set", "--daily-tokens", 2500)
    oko.start_workers(OKO_JUDGE_CONCURRENCY=1)

    assert tick(oko, "task-control")["state"] == "capped"
    assert tick(oko, "transcript-reflection")["state"] == "capped"

    spent = routine(oko, "prune")["limits"]["spentToday"]
    assert 0 < spent == 110 * len(model.calls) <= 2500
    assert "the daily budget of 2,500 tokens" in oko("status").stdout
    assert oko.json("routines", "run", "task-control")["state"] == "done"
    assert routine(oko, "prune")["limits"]["spentToday"] == spent


@pytest.mark.slow
def test_each_host_reads_its_own_files_and_checks_its_own_processes(oko, model, workshop):
    """The judging host has no transcript, and the laptop has no model."""
    oko.environment["OKO_HOST"] = "laptop"
    Claude().turn("Sort by date").write(oko.user_home)
    key = workshop.executor("worker")
    workshop.defect(), workshop.defect()
    declared = ("--name", "many", "--measure", "class_instances", "--level", 1, "--shape", SHAPE)
    described = ("--product", "shop", "--title", "Many", "--impact", "Time", "--mechanism", "One")
    oko("reflection", "signals", "declare", *declared, *described)
    oko.start_workers(1, "--queue", "intake", OKO_HOME=oko.folder / "bare")
    others = ("--queue", "judge", "--queue", "linkage", "--queue", "settlement")
    oko.start_workers(1, *others, OKO_HOST="server", HOME=oko.folder / "empty")

    for name in ("task-control", "shape-reconciliation", "signals"):
        assert tick(oko, name)["refusal"] is None

    assert model.asked("reading") == ["Sort by date"]
    assert workshop.task()["owner"] == key
    assert oko.json("defects", "list")[0]["signal"] == "many"
    oko("workers", "check", OKO_HOST="elsewhere", status=1)
    assert len(oko.json("workers", "check")) == 1


@pytest.mark.slow
def test_a_run_does_not_wait_for_a_host_that_has_gone(oko):
    oko.start_workers()
    oko.sql(
        "INSERT INTO workers VALUES ('gone', 'gone', 1, 0, 1, true, %s, NULL, now(), now() - %s)",
        [intake_route("gone")],
        timedelta(seconds=LEASE_SECONDS - 4),
    )

    assert "gone was left out" in tick(oko, "index-sync")["refusal"]


def test_pruning_drops_old_passes_and_prompts_and_no_fact(oko, model):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)
    oko("run")
    before = [oko.json("defects", "list"), oko.json("status")["usage"]]
    oko("routines", "run", "prune")
    assert oko.json("judgments", "show", "defect-1")["calls"]

    oko("routines", "set", "--keep-days", 0)
    oko("routines", "run", "prune")

    assert [each["id"] for each in oko.json("passes", "list")] == ["pass-3"]
    assert oko.sql("SELECT count(*) FROM jobs") == [(1,)]
    assert oko.json("judgments", "show", "defect-1")["calls"] == []
    assert [oko.json("defects", "list"), oko.json("status")["usage"]] == before
    assert "no routine is named" in oko("routines", "pause", "nightly", status=1).stderr
    oko("routines", "set", "prune", "--every", "soon", status=2)


def test_logs_are_json_and_hold_no_transcript_text(oko, model):
    Claude().turn("Confidential words").write(oko.user_home)
    model.script = lambda call: (
        "Confidential prose" if call.question == "reading" else good_judge(call)
    )
    fleet = oko.start_workers()
    assert "Confidential prose" in tick(oko, "task-control")["refusal"]

    fleet.terminate()

    log = fleet.communicate()[1]
    entries = [json.loads(line) for line in log.splitlines()]
    assert {entry.get("failure") for entry in entries} == {None, "ItemFailure"}
    assert "Confidential" not in log


@pytest.mark.slow
def test_ticks_leave_alone_for_a_while_what_the_model_could_not_answer(oko, model):
    Claude().turn("Add the export").write(oko.user_home)
    model.script = lambda call: "No JSON"
    oko("routines", "set", "task-control", "--every", "1s")
    oko.start_workers()

    def runs_after(count):
        ended = "SELECT count(*) FROM passes WHERE routine IS NOT NULL AND ended_at IS NOT NULL"
        return wait_for(lambda: (runs := oko.sql(ended)[0][0]) >= count and runs)

    runs = runs_after(3)
    tries = ["reading"] * 3 + ["review"] * 3
    assert [call.question for call in model.calls] == tries
    oko.sql(
        "UPDATE subjects SET failed_at = failed_at - interval '2 hours', changed_at = '2000-1-1'"
    )
    runs_after(runs + 3)
    assert sorted(call.question for call in model.calls) == sorted(tries * 2)
