"""Defects recorded by hand, observations, products and blockers."""

import shutil

from support.model_server import Http
from support.scripted_judge import good_judge
from support.transcripts import Claude


def test_a_recorded_defect_gives_what_existing_callers_read(oko, workshop):
    revision = workshop.shop.commit({"a.py": "fetch(url)\n"})
    flags = ("--surface", "cli", "--impact", "Slow", "--repair", "Cache it", "--found-in")
    defect = workshop.defect(*flags, "shop@HEAD")
    record = ("defects", "record", "--product", "shop", "--title", "T", "--evidence", "E")
    for place, cause in (("nowhere@abc1234", "no checkout named"), ("shop@--all", "has no commit")):
        assert cause in oko(*record, "--found-in", place, status=1).stderr
    oko("defects", "note", defect, "--text", "Seen again")
    workshop.repair(defect, revision)
    oko("defects", "repaired", defect, "--revision", revision, "--detail", "A retry")

    [listed] = oko.json("defects", "list", "--open")
    assert (listed["id"], listed["repaired_in"], listed["category"]) == (defect, revision, None)
    assert (listed["foundIn"], listed["evidence"][0]["quote"]) == (revision, "See it")
    assert (oko.json("sessions", "list"), oko.json("messages", "list")) == ([], [])

    shutil.rmtree(workshop.shop.path)
    report = oko.json("defects", "released", "--product", "shop", "--close", status=1)
    assert (report["carried"], report["unreadable"][0].partition(":")[0]) == ([], defect)
    assert oko.json("defects", "reopen", defect)["repaired_in"] is None
    history = oko.json("defects", "dismiss", defect, "--reason", "As designed")["history"]
    assert [change["change"] for change in history] == [
        *("recorded", "shaped", "noted", "reviewed", "repaired", "reopened", "dismissed"),
    ]


def test_an_observation_is_assessed_once_until_its_evidence_changes(oko, model):
    def observe(state, machine="host-1"):
        fields = ("--service", "builder", "--operation", "build", "--cause", "The disk is full")
        return oko.json("reflection", "observe", "--machine", machine, *fields, "--state", state)

    first = observe("recovered")
    assert (first["state"], first["at"], model.calls) == ("pending", None, [])
    assert oko.json("reflection", "process", "--source", first["id"])["defects"] == []
    assert (observe("recovered")["reused"], observe("recovered")["state"]) == (True, "aligned")

    changed = observe("down")
    assert (changed["id"], changed["state"]) == (first["id"], "pending")
    model.script = lambda call: Http(401)
    oko("reflection", "process", status=1)
    assert "HTTP 401" in oko.json("reflection", "list", "--pending")[0]["pendingCause"]
    model.script = good_judge
    observe("down", "host-2")
    [defect] = oko.json("reflection", "process")["defects"]
    assert (defect["product"], len(defect["evidence"])) == ("builder", 2)
    assert defect["evidence"][0]["quote"] == "The disk is full"


def test_mapping_and_merging_products_moves_their_findings(oko, model):
    for name in ("shop", "store"):
        Claude(name, f"/work/{name}/src").turn("Sort it").turn("Wrong").write(oko.user_home)
    oko("run")

    def shapes():
        return sorted((s["product"], s["instances"]) for s in oko.json("shapes", "list"))

    assert shapes() == [("src", 2)]
    for name in ("shop", "store"):
        oko("products", "map", f"/work/{name}", name)
    assert shapes() == [("shop", 1), ("store", 1)]
    assert oko.json("tasks", "show", "task-shape-1")["state"] == "dropped"
    oko("products", "merge", "store", "shop")
    assert shapes() == [("shop", 2)]
    assert len(oko.json("defects", "list", "--product", "store")) == 2
    assert oko.json("shapes", "list")[0]["taskState"] == "ready"


def test_blockers_lead_to_their_roots_and_never_in_a_circle(oko, workshop):
    symptom, middle, root = (workshop.defect(shape=None) for _ in range(3))
    oko("blockers", "add", symptom, "--on", middle)
    lowest = oko("blockers", "add", middle, "--on", root).stdout.strip()

    assert "cycle" in oko("blockers", "add", root, "--on", symptom, status=1).stderr
    assert [end["id"] for end in oko.json("blockers", "roots", symptom)] == [root]
    oko("blockers", "resolve", lowest)
    assert [end["id"] for end in oko.json("blockers", "roots", symptom)] == [middle]
    assert [(b["waiting"], b["on"]) for b in oko.json("blockers", "list")] == [(symptom, middle)]
