"""The short form of the fault run, and the limits across processes and a restart of Redis."""

import json
import time

import psutil
import pytest

from support.command import wait_for
from support.faults import differences, registers_after
from support.findings import judge_a_mistake
from support.scripted_judge import good_judge
from support.transcripts import Claude

pytestmark = pytest.mark.processes


@pytest.mark.slow
def test_a_run_beset_by_faults_leaves_the_registers_of_a_clean_one(standalone, server):
    clean, _ = registers_after(standalone("clean"), server, 400, seed=None)

    beset, faults = registers_after(standalone("beset"), server, 400, seed=1, rounds=1)

    assert len(faults) == 8
    assert all(clean.values())
    assert differences(clean, beset) == {}


@pytest.mark.slow
def test_the_limits_hold_across_processes_and_a_restart_of_redis(standalone, server):
    oko, arrivals = standalone(OKO_JUDGE_RPM=300, OKO_JUDGE_CONCURRENCY=3), []

    def slow(call):
        arrivals.append(time.monotonic())
        time.sleep(0.8)
        return good_judge(call)

    Claude().turns(24).write(oko.user_home)
    oko.choose(server)
    oko("reflection", "scan")
    server.script = slow
    oko.start_workers(2, "--threads", 4)
    command = oko.start("tasks", "read")
    wait_for(lambda: len(arrivals) >= 10)

    psutil.Process(oko.json("services", "status")["redis"]["pid"]).kill()

    assert command.wait(60) == 0
    assert (len(arrivals), server.most_in_flight) == (24, 3)
    # Five a second. Over ten calls, a late arrival is not taken for an early one.
    assert all(b - a >= 1.8 for a, b in zip(arrivals, arrivals[10:], strict=False))


def test_sigterm_lets_the_calls_in_flight_finish(oko, model):
    Claude().turns(20).write(oko.user_home)
    oko("reflection", "scan")
    fleet = oko.start_workers(OKO_JUDGE_CONCURRENCY=4)
    model.hold_after(0)
    oko("tasks", "read", "--detach")
    wait_for(lambda: len(model.calls) == 4)

    fleet.terminate()
    wait_for(lambda: oko.json("status")["workers"][0]["routes"] == [])
    model.release()

    assert fleet.wait(30) == 0
    assert oko.json("status")["coverage"]["reading"]["judged"] == len(model.calls) == 4


def test_a_run_reports_though_it_loses_a_connection_while_reading(oko, model):
    judge_a_mistake(oko, model)
    blocked = "FROM pg_stat_activity WHERE wait_event = 'relation' AND datname = current_database()"

    with oko.database() as holder, holder.transaction():
        holder.execute("LOCK task_marks")  # only the report reads it
        command = oko.start("run", "--json")
        wait_for(lambda: oko.sql(f"SELECT pg_terminate_backend(pid) {blocked}"))
    printed, _ = command.communicate(timeout=60)

    assert json.loads(printed)["complete"]
