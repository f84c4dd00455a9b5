"""From a repeated correction to one mechanism task, its owner, and its end."""

import json
import re

import pytest

from support.command import wait_for
from support.transcripts import Claude
from support.web import Served
from support.workshop import FAULT, Repository


def correct(workshop, session):
    transcript = Claude(session, str(workshop.shop.path)).turn(f"Add the call of {session}")
    transcript.turn("Wrong, that skips the certificate check").write(workshop.oko.user_home)


@pytest.mark.slow
def test_nobody_is_told_of_executors_before_adopting_one(oko, model, workshop):
    for session in ("s-1", "s-2"):
        correct(workshop, session)
    commands = ("run", "tasks list", "tasks list --open", "shapes list", "shapes show shape-1")
    pages = ("/", "/tasks", "/tasks?show=all", "/shapes", "/shapes/shape-1", "/sessions")
    served = Served(oko, "--no-workers")

    def telling():
        said = {command: oko(*command.split()).stdout for command in commands}
        said |= {page: served.get(page).text for page in pages}
        said = {name: text.replace(oko.folder.name, "") for name, text in said.items()}
        return {name for name in said if re.search("(?i)executor|mechanism|task-shape", said[name])}

    assert telling() == set()
    assert "mechanism" in [task["kind"] for task in oko.json("tasks", "list")]
    workshop.executor("first")
    oko("shapes", "reconcile")
    assert telling() == {*commands, *pages}


@pytest.mark.slow
def test_three_corrections_become_one_task_that_closes_and_reopens(oko, model, workshop):
    shop = workshop.shop
    shop.commit({"a.py": FAULT, "b.py": FAULT, "c.py": FAULT})
    for session in ("s-1", "s-2", "s-3"):
        correct(workshop, session)
    workshop.executor("elsewhere", Repository(oko.folder / "blog").path)

    [shape] = oko.json("run")["shapes"]
    assert (shape["openInstances"], shape["models"]) == (3, ["claude-test"])
    assert (shape["owner"], len(shape["sessions"])) == (None, 3)
    assert "no live executor works in shop" in shape["pendingCause"]

    first = workshop.executor("first")
    [task] = oko.json("shapes", "reconcile")["tasks"]
    assert (task["id"], task["owner"], task["pendingCause"]) == (shape["task"], first, None)
    shop.git("worktree", "add", oko.folder / "side")
    second = workshop.executor("a-second", oko.folder / "side")
    assert oko.json("shapes", "reconcile")["tasks"][0]["owner"] == first
    workshop.stop(first)
    assert oko.json("shapes", "reconcile")["tasks"][0]["owner"] == second

    one, *others = shape["defects"]
    partial = shop.commit({"a.py": "fetch(url)\n"})
    unreviewed = oko("defects", "repaired", one, "--revision", partial, "--detail", "x", status=1)
    assert f"oko defects shape-review {one}" in unreviewed.stderr
    review = oko.json("defects", "shape-review", one, "--revision", partial)
    assert (review["construct"], review["pathsPresent"]) == (FAULT.strip(), ["b.py", "c.py"])
    assert review["pathsFound"] == ["a.py", "b.py", "c.py"]
    oko("defects", "repaired", one, "--revision", partial, "--detail", "Checks it")
    release = ("defects", "released", "--product", "shop", "--close", "--tasks")
    assert oko.json(*release)["waiting"] == [one]
    shop.git("tag", "v1")
    assert [(c["id"], c["closed"]) for c in oko.json(*release)["carried"]] == [(one, True)]
    assert (workshop.task()["state"], len(workshop.task()["pathsPresent"])) == ("ready", 2)

    whole = shop.commit({"b.py": "fetch(url)\n", "c.py": "fetch(url)\n"})
    for defect in others:
        workshop.repair(defect, whole, review=())
    shop.git("tag", "v2")
    [owed] = oko.json(*release)["tasks"]
    assert (owed["closed"], owed["missing"]) == (False, ["A real journey through the mechanism"])
    assert "real journey" in oko("tasks", "mark", task["id"], "done", status=1).stderr
    closed = oko.json("tasks", "journey", task["id"], "--evidence", "The lint refused a new one")
    assert (closed["state"], closed["evidence"][0]["quote"]) == (
        "done",
        "The lint refused a new one",
    )

    correct(workshop, "s-4")
    [again] = oko.json("run")["shapes"]
    assert (again["task"], again["taskState"], again["owner"]) == (task["id"], "ready", second)
    assert len(workshop.task()["missing"]) == 2
    assert [t["id"] for t in oko.json("tasks", "list") if t["kind"] == "mechanism"] == [task["id"]]
    oko("evidence", "verify")


def test_one_construct_in_several_paths_needs_a_mechanism_while_any_remains(oko, workshop):
    workshop.shop.commit({"a.py": FAULT, "private/b c.py": FAULT})
    owner, defect = workshop.executor("e"), workshop.defect()
    revision = workshop.shop.commit({"a.py": "fetch(url)\n"})
    invented = ("--revision", revision, "--construct", "no such code")
    assert "no old line" in oko("defects", "shape-review", defect, *invented, status=1).stderr

    workshop.repair(defect, revision, review=("--construct", "verify=False"))
    oko("defects", "released", "--product", "shop", "--revision", "shop@main", "--close")
    oko("tasks", "journey", "task-shape-1", "--evidence", "Ran it too soon")

    task = workshop.task()
    assert task["history"][-1]["state"] == "journey set aside"
    assert (task["state"], task["owner"], task["members"]) == ("ready", owner, [defect])
    assert task["pathsPresent"] == ["shop:private/b c.py"]
    rest = workshop.shop.commit({"private/b c.py": "fetch(url)\n"})
    review = oko.json("defects", "shape-review", defect, "--revision", rest, "--no-construct")
    journey = "A real journey through the mechanism"
    assert (review["task"]["id"], review["task"]["missing"]) == (task["id"], [journey])
    assert oko.json("tasks", "journey", task["id"], "--evidence", "Ran it")["state"] == "done"
    oko("defects", "reopen", defect)
    assert workshop.task()["missing"] == [f"A released repair of {defect}", journey]


def test_another_products_commit_is_reviewed_only_when_that_is_meant(oko, workshop):
    defect, revision = workshop.defect(product="blog"), workshop.shop.commit({"a.py": "x\n"})
    review = ("defects", "shape-review", defect, "--revision", f"{workshop.shop.path}@HEAD")

    refusal = oko(*review, "--no-construct", status=1).stderr

    assert "is a commit of shop, so the source of blog" in refusal
    assert oko.json(*review, "--no-construct", "--other-product")["revision"] == revision


def test_an_owner_change_between_read_and_write_refuses_the_reconciliation(oko, workshop):
    workshop.defect(), workshop.defect()
    workshop.executor("chosen")
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
    blocked += "AND wait_event_type = 'Lock' AND query LIKE '%UPDATE tasks SET owner%'"

    # The reconciliation reads past this uncommitted change, and its write waits for it.
    with oko.database() as rival, rival.transaction():
        rival.execute("UPDATE tasks SET owner = 'claude:rival', version = version + 1")
        reconciling = oko.start("shapes", "reconcile", "--json")
        wait_for(lambda: oko.sql(blocked)[0][0])
    report, complaint = reconciling.communicate(timeout=60)

    assert reconciling.returncode == 1
    assert "changed concurrently, and is now claude:rival" in complaint
    [task] = json.loads(report)["tasks"]
    assert task["owner"] == "claude:rival"
    assert "changed concurrently" in task["pendingCause"]


def test_an_unreadable_executor_is_not_taken_for_a_stopped_one(oko, workshop):
    workshop.defect(), workshop.defect()
    (gone := workshop.shop.path / "gone").mkdir()
    owner = workshop.executor("owner", gone)
    oko("shapes", "reconcile")
    workshop.executor("other")
    gone.rmdir()

    [task] = oko.json("shapes", "reconcile", status=1)["tasks"]

    assert task["owner"] == owner
    assert f"the working directory of {owner} is unreadable" in task["pendingCause"]
    assert task["pendingCause"] in oko("shapes", "list").stdout
