"""Two writers of one register: the later is refused by name, and the first one's change stands."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from oko_store.defects import defects
from oko_store.tasks import owners
from support.command import wait_for
from support.scripted_judge import good_judge, review
from support.transcripts import Claude

BLOCKED = """SELECT 1 FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event_type = 'Lock'"""


@contextmanager
def racing(oko, *command, status=1):
    """Runs the command until it waits on what the block wrote, and only then commits that."""
    result = {}
    with ThreadPoolExecutor() as pool:
        with oko.database() as connection, connection.transaction():
            yield connection, result
            running = pool.submit(oko, *command, status=status)
            wait_for(lambda: oko.sql(BLOCKED) or running.done())
        result["stderr"] = running.result().stderr


def test_settlement_refuses_a_defect_that_was_claimed_as_it_wrote(oko, model):
    session = Claude().turn("Sort by date", "By name.").turn("Wrong order", "Fixed.")
    session.write(oko.user_home)
    oko("run")
    session.turn("Still wrong").write(oko.user_home)

    with racing(oko, "run") as (connection, result):
        read = defects.find(connection, "defect-1")
        defects.record(connection, read, "claimed", "by claude:x", owner="claude:x", by="claude:x")

    assert "the owner of defect-1 changed concurrently, and is now claude:x" in result["stderr"]
    model.calls.clear()
    [defect] = oko.json("run")["defects"]
    assert (defect["owner"], len(defect["judgmentIds"]), model.calls) == ("claude:x", 2, [])


def task_that_the_next_judge_denies(oko, model):
    Claude().turn("Sort by date").write(oko.user_home)
    oko("run")
    [task] = oko.json("tasks", "list")
    oko.choose(model, "another")
    remark = {"kind": "remark", "frustration": "calm", "confidence": 1}
    denials = {"reading": remark, "review": review()}
    model.script = lambda call: denials.get(call.question) or good_judge(call)
    return task


def test_linkage_refuses_to_withdraw_a_task_that_was_claimed_as_it_wrote(oko, model):
    # The task rests on its reading alone, so it is linkage that withdraws it.
    model.script = lambda call: review() if call.question == "review" else good_judge(call)
    task = task_that_the_next_judge_denies(oko, model)

    with racing(oko, "run", "--rejudge") as (connection, result):
        owners.swap(connection, owners.holding(connection, task["id"]), "claude:x", claimed=True)

    assert f"the owner of {task['id']} changed concurrently" in result["stderr"]
    oko("tasks", "derive", "--all", "--write")
    assert [each["owner"] for each in oko.json("tasks", "list")] == ["claude:x"]


def test_a_review_keeps_a_task_that_was_claimed_as_it_settled(oko, model):
    task = task_that_the_next_judge_denies(oko, model)

    with racing(oko, "run", "--rejudge", status=0) as (connection, _):
        owners.swap(connection, owners.holding(connection, task["id"]), "claude:x", claimed=True)

    assert [each["owner"] for each in oko.json("tasks", "list")] == ["claude:x"]


def test_of_two_writers_that_read_one_version_only_the_first_lands(oko, workshop):
    defect = workshop.defect()
    with oko.database() as first, oko.database() as second:
        ours, theirs = defects.find(first, defect), defects.find(second, defect)
        defects.record(first, ours, "noted", "one")

        with pytest.raises(defects.DefectChanged, match=f"{defect} changed concurrently"):
            defects.record(second, theirs, "dismissed", "two", state="dismissed")

    shown = oko.json("defects", "show", defect)
    assert (shown["state"], shown["history"][-1]["note"]) == ("open", "one")


def test_a_file_that_grows_while_it_is_read_is_stored_once(oko):
    session, done = Claude().turns(1000), threading.Event()
    path = session.write(oko.user_home)

    def grow():
        while not done.wait(0.01):
            with path.open("a") as file:
                file.write(json.dumps(session.agent("More").records[-1]) + "\n")

    with ThreadPoolExecutor() as pool:
        pool.submit(grow)
        try:
            oko("reflection", "scan")
        finally:
            done.set()

    [(events, last_id)] = oko.sql("SELECT count(*), max(id) FROM events")
    assert events == last_id >= 2000
