"""Any pass can be repeated or killed, and each effect lands once."""

import json
import signal
from datetime import timedelta

import pytest
import redis

from support.command import has_ended, wait_for, workers_of
from support.transcripts import LONG_AGO, Claude

pytestmark = pytest.mark.processes

SESSIONS = 6
# Of each: four readings, a reflection, a review and a shape.
CALLS = 7 * SESSIONS
# The review also gives three verdicts, and settles three calm messages.
JUDGMENTS = CALLS + 6 * SESSIONS


@pytest.fixture(autouse=True)
def backlog(oko):
    for number in range(SESSIONS):
        session = Claude(f"s{number}", f"/work/product-{number}")  # so that none is followed up
        session.turns(3).turn("That is wrong").write(oko.user_home)


def assert_everything_landed_once(oko):
    messages = 4 * SESSIONS
    assert oko.sql("SELECT count(*) FROM events") == [(2 * messages,)]
    judged = oko.sql("SELECT count(*), count(DISTINCT subject_id) FROM judgments")
    assert judged == [(JUDGMENTS, JUDGMENTS)]
    assert [len(defect["evidence"]) for defect in oko.json("defects", "list")] == [2] * SESSIONS


def run_until_held(oko, model, answers, *arguments):
    model.hold_after(answers)
    command = oko.start("run", "--json", *arguments, OKO_JUDGE_CONCURRENCY=2)
    wait_for(lambda: len(model.calls) >= answers + 2)
    return command


@pytest.mark.parametrize("answers", [5, 30], ids=["reading", "reviewing"])
@pytest.mark.slow
def test_a_killed_worker_is_replaced_and_the_pass_ends_whole(oko, model, answers):
    command = run_until_held(oko, model, answers)

    for worker in workers_of(command):
        worker.kill()
    model.release()

    assert json.loads(command.communicate(timeout=60)[0])["complete"]
    assert_everything_landed_once(oko)


@pytest.mark.parametrize("with_workers", [False, True], ids=["alone", "with its workers"])
@pytest.mark.slow
def test_the_next_run_finishes_what_a_killed_command_began(oko, model, with_workers):
    command = run_until_held(oko, model, 30)
    workers = workers_of(command)

    command.kill()
    for worker in workers if with_workers else ():
        worker.kill()
    wait_for(lambda: all(map(has_ended, workers)))
    model.release()

    assert sum(each["calls"] for each in oko.json("run")["usage"].values()) == CALLS - 30
    assert_everything_landed_once(oko)
    assert [each["state"] for each in oko.json("passes", "list")] == ["done", "interrupted"]


@pytest.mark.slow
def test_a_worker_that_lost_its_lease_stores_nothing(oko, model):
    command = run_until_held(oko, model, 5)

    oko.sql("UPDATE jobs SET lease = lease + 1, leased_until = now() WHERE state = 'running'")
    model.release()

    assert json.loads(command.communicate(timeout=60)[0])["complete"]
    assert len(model.calls) == CALLS + 2
    assert_everything_landed_once(oko)


@pytest.mark.slow
def test_losing_everything_in_redis_loses_no_work(oko, model):
    command = run_until_held(oko, model, 5)

    [(store,)] = oko.sql("SELECT id FROM store")
    with redis.from_url(oko.environment["OKO_REDIS_URL"]) as client:
        assert client.delete(*client.keys(f"oko:{store}*"))
    model.release()

    assert json.loads(command.communicate(timeout=60)[0])["complete"]
    assert_everything_landed_once(oko)


@pytest.mark.slow
def test_two_runs_at_once_share_their_jobs_and_one_limit(oko, model):
    first = run_until_held(oko, model, 0)
    second = oko.start("run", "--json", OKO_JUDGE_CONCURRENCY=2)
    wait_for(lambda: len(oko.json("status")["workers"]) == 2)
    model.release()

    for command in (first, second):
        assert json.loads(command.communicate(timeout=60)[0])["complete"]
    assert (len(model.calls), model.most_in_flight) == (CALLS, 2)
    assert_everything_landed_once(oko)


def test_a_cancelled_pass_keeps_what_it_paid_for(oko, model):
    command = run_until_held(oko, model, 5)

    assert oko.json("passes", "cancel", "pass-1")["state"] == "cancelled"
    model.release()

    report = json.loads(command.communicate(timeout=60)[0])
    assert command.returncode == 1
    assert report["judged"]["reading"] == len(model.calls) == 7
    assert "pass-1 was cancelled" in report["coverage"]["reading"]["causes"][0]["cause"]
    assert "already ended" in oko("passes", "cancel", "pass-1", status=1).stderr


def test_an_interrupted_command_ends_its_pass_and_its_workers(oko, model):
    command = run_until_held(oko, model, 5)
    workers = workers_of(command)

    command.send_signal(signal.SIGINT)

    assert "Traceback" not in command.communicate(timeout=60)[1]
    assert all(map(has_ended, workers))
    assert oko.json("passes", "show", "1")["state"] == "cancelled"


@pytest.mark.slow
def test_a_worker_that_is_still_starting_leaves_ctrl_c_to_its_supervisor(oko):
    oko.is_warm = False  # so that the worker has its imports to do
    fleet = oko.start("workers", "run", "--processes", 1)
    [worker] = wait_for(lambda: workers_of(fleet))

    worker.send_signal(signal.SIGINT)

    wait_for(lambda: oko.sql("SELECT 1 FROM workers"))
    assert workers_of(fleet) == [worker]
    fleet.terminate()
    assert "Traceback" not in fleet.communicate(timeout=60)[1]


@pytest.mark.slow
def test_standing_workers_take_a_detached_pass_and_replace_their_dead(oko, model):
    oko.is_warm = False  # so that the workers are launched as they are for a user
    assert "oko workers run" in oko("run", "--detach", status=1).stderr
    fleet = oko.start_workers(2, "--threads", 4)
    model.hold_after(5)

    pass_id = oko("run", "--detach").stdout.strip()
    wait_for(lambda: len(model.calls) > 5)
    killed = workers_of(fleet)[0]
    killed.kill()
    model.release()

    wait_for(lambda: oko.json("passes", "show", pass_id)["state"] == "done")
    assert_everything_landed_once(oko)
    wait_for(lambda: len({w["pid"] for w in oko.json("status")["workers"]} - {killed.pid}) == 2)
    fleet.terminate()
    assert fleet.wait(30) == 0
    assert oko.json("status")["workers"] == []


@pytest.mark.slow
def test_standing_workers_take_up_what_no_judge_queued(oko, model):
    oko("run", "--no-judge")

    oko.start_workers()

    wait_for(lambda: oko.json("passes", "show", "2")["state"] == "done")
    assert_everything_landed_once(oko)


def test_a_named_session_does_not_wait_behind_a_bulk_pass(oko, model):
    Claude("oldest", start=LONG_AGO - timedelta(days=9)).turns(1).write(oko.user_home)
    oko.start_workers(OKO_JUDGE_CONCURRENCY=1)
    model.hold_after(0)
    oko("run", "--detach")
    wait_for(lambda: model.calls)

    named = oko("tasks", "read", "--session", "oldest", "--detach").stdout.strip()
    wait_for(lambda: oko.json("passes", "show", named)["jobs"]["reading"].get("running"))
    model.release()

    wait_for(lambda: len(model.calls) > 1)
    assert model.calls[1].text == "Request 1 of oldest"
