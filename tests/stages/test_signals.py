"""Factory signals: each measure at its level and just past it, beside trouble elsewhere."""

from datetime import UTC, datetime, timedelta

import pytest

from support.transcripts import Claude
from support.workshop import FAULT, SHAPE

ANYWHERE = ("--no-construct", "--other-product")


def declare(oko, measure, level=1, hours=1, name="watch"):
    described = ("--title", "A system is missing", "--impact", "Time", "--mechanism", "Build it")
    watched = ("--measure", measure, "--level", level, "--window-hours", hours)
    flags = ("--name", name, *watched, "--product", "shop", "--shape", SHAPE, *described)
    oko("reflection", "signals", "declare", *flags, "--priority", "high", "--by", "operator")


def signals(oko, verb, *flags, **options):
    [reading] = oko.json("reflection", "signals", verb, *flags, **options)
    return reading


def instances(workshop, count, **place):
    for _ in range(count):
        workshop.defect(**place)


def undelivered(workshop, count, **place):
    for _ in range(count):
        defect = workshop.defect(**place)
        workshop.repair(defect, workshop.shop.commit({"a.py": defect}), ANYWHERE)
    workshop.oko.sql("UPDATE repairs SET at = now() - interval '61 minutes'")


def withdrawn(workshop, count, **place):
    defect = workshop.defect(**place)
    revision = workshop.shop.commit({"a.py": defect})
    for _ in range(count):
        workshop.repair(defect, revision, ANYWHERE)
        workshop.oko("defects", "reopen", defect)


def source_paths(workshop, count, **place):
    defect = workshop.defect(**place)
    workshop.shop.commit({f"{n}.py": defect + FAULT for n in range(count)})
    revision = workshop.shop.commit({"0.py": "fetch(url)\n"})
    review = ("--construct", defect, "--other-product")
    workshop.oko("defects", "shape-review", defect, "--revision", revision, *review)


def rediscovered(workshop, count, **place):
    cause = workshop.defect(**place)
    workshop.oko("defects", "note", cause, "--text", "Met it again")
    for _ in range(count - 1):
        workshop.oko("blockers", "add", workshop.defect(**place), "--on", cause)


def interventions(workshop, count, **place):
    defect, key = workshop.defect(**place), workshop.executor(f"w{len(workshop.processes)}")
    for _ in range(count):
        workshop.oko("sessions", "send", key, "--text", "Mend it", "--defect", defect)


@pytest.mark.parametrize(
    ("measure", "cause", "more"),
    [
        ("supervisor_interventions", interventions, 1),
        ("class_instances", instances, 1),
        ("undelivered_repairs", undelivered, 1),
        ("withdrawn_repairs", withdrawn, 2),
        ("shape_source_paths", source_paths, 2),
        ("rediscovered_causes", rediscovered, 2),
    ],
)
@pytest.mark.slow
def test_a_measure_is_a_finding_only_past_its_level(oko, workshop, measure, cause, more):
    declare(oko, measure)
    cause(workshop, 2, product="blog")
    if measure in ("class_instances", "shape_source_paths"):
        cause(workshop, 2, shape="Another flaw entirely")
    cause(workshop, 1)
    under = signals(oko, "pass")
    assert (under["value"], under["action"], under["defect"]) == (1, "none", None)

    cause(workshop, more)

    over = signals(oko, "pass")
    assert (over["value"], over["action"]) == (2, "record")
    defect = oko.json("defects", "show", over["defect"])
    assert (defect["shape"], defect["priority"], defect["product"]) == (SHAPE, "high", "shop")
    assert f"{measure} is past the level of 1" in defect["evidence"][0]["quote"]
    if measure not in ("class_instances", "shape_source_paths"):
        declare(oko, measure, hours=2 if measure == "undelivered_repairs" else 0)
        assert signals(oko, "list")["value"] == 0


def test_a_class_defect_is_recorded_once_and_closes_only_when_nothing_remains(oko, workshop):
    declare(oko, "class_instances")
    member, _ = workshop.defect(), workshop.defect()
    assert (signals(oko, "list")["action"], len(oko.json("defects", "list"))) == ("record", 2)
    recorded = signals(oko, "pass")["defect"]
    assert [signals(oko, "pass")["defect"] for _ in range(2)] == [recorded] * 2
    assert len(oko.json("defects", "show", recorded)["history"]) == 2
    workshop.repair(recorded, workshop.shop.commit({"a.py": "x = 1\n"}))
    workshop.shop.git("tag", "v1")

    [carried] = oko.json("defects", "released", "--product", "shop", "--close")["carried"]
    assert not carried["closed"]
    assert not signals(oko, "remaining", recorded)["closed"]

    oko("defects", "dismiss", member)
    oko.sql("ALTER VIEW instances RENAME TO away")
    unreadable = signals(oko, "remaining", status=1)
    assert (unreadable["value"], unreadable["closed"]) == (None, False)
    assert "class_instances cannot be read" in unreadable["unreadable"]
    oko.sql("ALTER VIEW away RENAME TO instances")
    assert signals(oko, "remaining")["closed"]
    assert oko.json("defects", "show", recorded)["state"] == "closed"
    oko("reflection", "signals", "remove", "watch")
    assert oko.json("reflection", "signals", "list") == []


def test_a_rediscovered_cause_goes_before_newer_and_higher_defects(oko, workshop):
    declare(oko, "rediscovered_causes")
    cause, urgent = workshop.defect("--priority", "low"), workshop.defect("--priority", "high")
    for text in ("Met it", "Met it again"):
        oko("defects", "note", cause, "--text", text)

    signals(oko, "pass"), signals(oko, "pass")

    listed = oko("defects", "list", "--open").stdout
    assert listed.index(cause) < listed.index(urgent)
    shown = oko.json("defects", "show", cause)
    assert shown["rediscovered"]
    assert [entry["change"] for entry in shown["history"]].count("put first") == 1


def test_paths_stay_found_once_they_are_cleared_and_the_class_can_close(oko, workshop):
    declare(oko, "shape_source_paths")
    workshop.shop.commit(dict.fromkeys("abc", FAULT))
    revision = workshop.shop.commit(dict.fromkeys("abc", "fetch(url)\n"))
    workshop.executor("e")
    workshop.repair(workshop.defect(), revision, ("--construct", "verify=False"))
    assert signals(oko, "pass")["action"] == "record"

    oko("defects", "released", "--product", "shop", "--revision", revision, "--close")

    assert signals(oko, "remaining")["closed"]
    after = signals(oko, "pass")
    assert (after["value"], after["action"]) == (3, "none")


def test_defects_that_await_their_shape_are_not_counted_as_none(oko, workshop):
    declare(oko, "class_instances")
    instances(workshop, 2, shape=None)

    assert "2 open defects with no shape yet" in signals(oko, "list", status=1)["unreadable"]


@pytest.mark.parametrize("measure", ["idle_executors", "stuck_model_calls"])
def test_executors_count_once_they_have_been_silent_for_the_window(oko, workshop, measure):
    def silent(name, minutes, is_idle):
        session = Claude(name, start=datetime.now(UTC) - timedelta(minutes=minutes)).user("Go")
        (session.agent("Done.") if is_idle else session).write(oko.user_home)

    is_idle = measure == "idle_executors"
    declare(oko, measure)
    for name, *state in (("old", 61, is_idle), ("new", 55, is_idle), ("other", 90, not is_idle)):
        silent(name, *state)
        workshop.executor(name)

    under = signals(oko, "pass")
    silent("new", 61, is_idle)
    over = signals(oko, "pass")

    assert (under["value"], under["defect"]) == (1, None)
    assert (over["value"], over["defect"]) == (2, "defect-1")
    workshop.stop("claude:old")
    assert signals(oko, "list")["value"] == 1
    workshop.executor("unwritten")
    assert "no transcript of session" in signals(oko, "list", status=1)["unreadable"]
