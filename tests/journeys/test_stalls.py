"""No command waits for a job that nobody will take, and no paid answer is lost or uncharged."""

import json
import threading
from datetime import timedelta

import pytest

from oko_actors.stages import QUESTIONS
from support.command import has_ended, wait_for, workers_of
from support.scripted_judge import good_judge
from support.transcripts import LONG_AGO, Claude

pytestmark = pytest.mark.processes


def report_of(command):
    return json.loads(command.communicate(timeout=60)[0])


def tick(oko, name):
    """Fires the routine, and returns its pass's state once that has ended."""
    ended = "SELECT state FROM passes WHERE routine = %s AND ended_at IS NOT NULL ORDER BY number"
    before = len(oko.sql(ended, name))
    oko.sql("UPDATE routines SET counted_from = '2000-1-1' WHERE name = %s", name)
    return wait_for(lambda: oko.sql(ended, name)[before:])[0][0]


def hold_a_detached_pass(oko, model):
    Claude().turn("Sort by date", "By name.").turn("Wrong order").write(oko.user_home)
    oko("reflection", "scan")
    oko("tasks", "read")
    model.calls.clear()
    fleet = oko.start_workers()
    model.hold_after(0)
    oko("reflection", "process", "--detach")
    wait_for(lambda: model.calls)
    return fleet


def test_a_run_does_not_wait_behind_a_pass_whose_fleet_and_model_are_gone(oko, model):
    fleet = hold_a_detached_pass(oko, model)
    workers = workers_of(fleet)
    for process in (fleet, *workers):
        process.kill()
    wait_for(lambda: all(map(has_ended, workers)))
    assert oko.json("passes", "show", "3")["state"] == "running"  # a new fleet would go on with it
    model.release()
    oko.choose(model, "another")

    assert report_of(oko.start("run", "--json"))["complete"]
    assert "no running worker has scripted" in oko.json("passes", "show", "3")["refusal"]


@pytest.mark.slow
def test_a_detached_pass_stops_when_the_fleet_takes_another_model(oko, model):
    hold_a_detached_pass(oko, model)

    oko.choose(model, "another")
    wait_for(lambda: oko.json("passes", "show", "3")["state"] == "stopped")
    model.release()

    wait_for(lambda: oko.json("status")["coverage"]["reflection"]["judged"])
    assert report_of(oko.start("run", "--json"))["complete"]
    assert model.asked("reflection") == ["Wrong order"]


def test_a_run_brings_its_own_workers_for_a_queue_that_the_fleet_lacks(oko, model):
    Claude().turn("Sort by date", "By name.").turn("Wrong order").write(oko.user_home)
    oko.start_workers(1, "--queue", "judge", "--queue", "intake", "--queue", "linkage")

    report = report_of(oko.start("run", "--json"))

    assert (report["complete"], len(report["newDefects"])) == (True, 1)


def test_what_no_judge_queued_is_charged_to_the_daily_budget(oko, model):
    Claude().turns(30).write(oko.user_home)
    oko("routines", "set", "--daily-tokens", 2000)
    oko("run", "--no-judge")

    oko.start_workers()

    wait_for(lambda: oko.json("passes", "show", "2")["state"] == "capped")
    [(spent,)] = oko.sql("SELECT tokens FROM unattended_spending")
    assert 0 < spent == 110 * len(model.calls) <= 2000


def test_a_tick_with_no_budget_makes_no_job_and_rewrites_no_subject(oko, model):
    Claude().turns(30).write(oko.user_home)
    oko("reflection", "scan")
    oko("routines", "set", "--daily-tokens", 0)
    oko.start_workers()
    versions = oko.sql("SELECT id, xmin::text FROM subjects ORDER BY id")

    assert tick(oko, "transcript-reflection") == "capped"

    *earlier, (window, _) = now = oko.sql("SELECT id, xmin::text FROM subjects ORDER BY id")
    assert earlier == versions
    # Cutting the session into windows asks no model, and is done once.
    assert oko.sql("SELECT question FROM subjects WHERE id = %s", window) == [("review",)]
    assert tick(oko, "transcript-reflection") == "capped"
    assert oko.sql("SELECT id, xmin::text FROM subjects ORDER BY id") == now
    assert oko.sql("SELECT count(*) FROM jobs WHERE kind = ANY(%s)", [*QUESTIONS]) == [(0,)]
    [cause] = oko.json("status")["coverage"]["reflection"]["causes"]
    assert "the daily budget of 0 tokens" in cause["cause"]


@pytest.mark.slow
def test_old_history_leaves_tokens_for_the_work_that_comes_later_that_day(oko, model):
    Claude("old").turns(110).write(oko.user_home)
    Claude("yesterday", start=LONG_AGO + timedelta(days=98)).turns(1).write(oko.user_home)
    oko("routines", "set", "--daily-tokens", 12_000)  # half of it holds a review's reservation
    oko.start_workers()
    assert tick(oko, "task-control") == "capped"

    Claude("today", start=LONG_AGO + timedelta(days=99)).turns(2).write(oko.user_home)
    tick(oko, "task-control")

    assert [t["state"] for t in oko.json("tasks", "list", "--session", "today")] == ["not_done"] * 2


def test_a_spent_budget_still_makes_tasks_of_what_was_read(oko, model):
    Claude().turns(3).write(oko.user_home)
    oko("reflection", "scan")
    oko("tasks", "read")
    oko("routines", "set", "--daily-tokens", 0)
    oko.start_workers()

    assert tick(oko, "task-control") == "capped"

    assert len(oko.json("tasks", "list")) == 3


@pytest.mark.parametrize("tokens", [0, 300])
def test_a_spent_budget_keeps_no_mechanism_task_from_its_owner(oko, model, workshop, tokens):
    key = workshop.executor("worker")
    workshop.defect(), workshop.defect(), workshop.defect(shape=None)
    oko("routines", "set", "--daily-tokens", tokens)
    oko.start_workers()

    assert tick(oko, "shape-reconciliation") == "capped"

    assert (workshop.task()["owner"], model.calls) == (key, [])


@pytest.mark.parametrize("broken", ["definitions/reading.toml", "judge-provider.json"])
def test_a_run_stops_and_reports_if_a_declaration_breaks_under_it(oko, model, broken):
    Claude().turns(1).write(oko.user_home)
    model.hold_after(0)
    command = oko.start("run", "--json")
    wait_for(lambda: model.calls)

    (oko.home / "definitions").mkdir()
    (oko.home / broken).write_text("[broken")
    wait_for(lambda: oko.sql("SELECT 1 FROM passes WHERE state = 'stopped'"))
    model.release()

    report = report_of(command)
    assert broken in report["refusal"]
    assert report["usage"]["reading"]["calls"] == 1


@pytest.mark.slow
def test_a_command_that_ends_does_not_drop_its_neighbours_calls(oko, model):
    Claude("a").turns(1).write(oko.user_home)
    Claude("b").turns(6).write(oko.user_home)
    oko("reflection", "scan")
    gates = {"a": threading.Event(), "b": threading.Event()}
    model.script = lambda call: gates[call.text[-1]].wait(60) and good_judge(call)
    first = oko.start("tasks", "read", "--session", "a", "--json")
    wait_for(lambda: model.calls)
    workers = workers_of(first)
    second = oko.start("tasks", "read", "--session", "b", "--json")
    wait_for(lambda: len(model.calls) == 7)

    gates["a"].set()
    assert len(report_of(first)["read"]) == 1
    assert not any(map(has_ended, workers))
    gates["b"].set()

    assert report_of(second)["usage"]["reading"]["calls"] == 6
    assert oko.sql("SELECT count(*) FROM calls") == [(len(model.calls),)] == [(7,)]
    wait_for(lambda: all(map(has_ended, workers)))


def test_cancelling_frees_a_call_that_hangs_and_still_records_it(oko, model):
    Claude().turns(1).write(oko.user_home)
    oko("reflection", "scan")
    oko.environment["OKO_JUDGE_CONCURRENCY"] = 1
    oko.start_workers()
    model.hold_after(0)
    oko("tasks", "read", "--detach")
    wait_for(lambda: model.calls)
    model.script = good_judge

    oko("passes", "cancel", "2")
    oko.sql("UPDATE jobs SET leased_until = now() WHERE NOT is_renewable")  # its last ten seconds

    assert len(report_of(oko.start("tasks", "read", "--json"))["read"]) == 1
    model.release()
    wait_for(lambda: oko.sql("SELECT count(*) FROM calls") == [(2,)])
    assert oko.json("status")["coverage"]["reading"]["judged"] == 1


def test_an_answer_is_kept_if_its_lease_ran_out_and_nobody_took_the_job(oko, model):
    hold_a_detached_pass(oko, model)
    oko("passes", "cancel", "3")
    oko.sql("UPDATE jobs SET leased_until = now() WHERE NOT is_renewable")
    wait_for(lambda: not oko.sql("SELECT 1 FROM jobs WHERE ended_at IS NULL"))

    model.release()

    wait_for(lambda: oko.json("status")["coverage"]["reflection"]["judged"] == 1)
    assert len(model.calls) == 1
