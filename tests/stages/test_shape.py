"""Sorting defects into shapes."""

import pytest

from support.scripted_judge import good_judge
from support.transcripts import Claude
from support.web import Served

HABIT = "Reports work as done without running it"


def complain(oko, session, shape, product="shop"):
    said = Claude(session, f"/work/{product}").turn("Sort it")
    said.turn(f"Wrong, shape: {shape}").write(oko.user_home)


@pytest.fixture
def spread(oko, model):
    """One habit, once in blog and twice in shop."""
    for number, product in enumerate(["blog", "shop", "shop"]):
        complain(oko, f"s-{number}", HABIT, product)
    oko.start_workers(2)
    return oko.json("run")


def test_each_defect_is_offered_the_names_before_it_from_any_product(model, spread):
    offered = [call.before for call in model.calls if call.question == "shape"]

    assert offered == [[], *[[{"shape": "s1", "text": HABIT}]] * 2]


def test_a_habit_is_counted_once_across_products(oko, spread):
    [habit] = spread["shapes"]
    shop, blog = habit["products"]

    assert (habit["id"], habit["instances"], len(habit["sessions"])) == (shop["id"], 3, 3)
    assert [(each["product"], each["instances"], each["task"]) for each in (shop, blog)] == [
        ("shop", 2, f"task-{shop['id']}"),
        ("blog", 1, None),
    ]
    text = oko("shapes", "list").stdout
    assert text.count(f"  {HABIT}\n") == 1
    assert "3 open of 3 instances, in 3 sessions of shop, blog" in text
    assert f"in shop: {shop['id']}, 2 open of 2\n" in text
    assert f"in blog: {blog['id']}, 1 open of 1" in text
    assert "3 open of 3" in oko("shapes", "list", "--session", "s-0").stdout
    assert "1 open of 1 instance," in oko("shapes", "list", "--product", "blog").stdout
    assert f"in shop: {shop['id']}, 2 open of 2\n" in oko("shapes", "show", blog["id"]).stdout
    assert oko.json("shapes", "show", HABIT)["totalInstances"] == 3


def test_programs_get_each_products_shape_with_its_habits_totals(oko, spread):
    listed = oko.json("shapes", "list")

    assert [(s["product"], s["instances"], s["totalInstances"]) for s in listed] == [
        ("shop", 2, 3),
        ("blog", 1, 3),
    ]
    assert listed[0]["products"] == listed[1]["products"] == spread["shapes"][0]["products"]
    assert "totalInstances" in oko("shapes", "list", "--format", "csv").stdout


def test_the_pages_show_a_habit_once_and_link_its_products(oko, spread):
    served, [habit] = Served(oko, "--no-workers"), spread["shapes"]
    shop, blog = (each["id"] for each in habit["products"])

    page = served.get("/shapes").text

    assert page.count(f">{HABIT}</a></h3>") == 1
    assert "3 times in 3 sessions" in page
    assert f'href="/shapes/{blog}"' in page
    assert f'href="/shapes/{shop}"' in served.get(f"/shapes/{blog}").text
    for quote in habit["evidence"]:
        served.get(f"/evidence/{shop}?event={quote['eventId']}&start={quote['start']}")


def test_a_merge_gives_the_habit_one_name_in_every_product(oko, workshop):
    for product in ("shop", "shop", "blog"):
        workshop.defect(product=product, shape="Runs no test")
    workshop.defect(product="wiki", shape=HABIT)

    oko("shapes", "merge", "Runs no test", HABIT)
    workshop.defect(product="mail", shape="runs no test.")
    workshop.defect(product="chat", shape=HABIT.lower())

    listed = oko.json("shapes", "list")
    assert [(s["name"], s["totalInstances"]) for s in listed] == [(HABIT, 6)] * 5
    assert (listed[0]["product"], listed[0]["task"]) == ("shop", "task-shape-1")
    assert oko.json("shapes", "show", "shape-1")["id"] == listed[0]["id"]


def test_a_rejudged_defect_is_not_offered_a_name_that_only_it_has(oko, model):
    complain(oko, "s-1", "Forgets to run the Go linter")
    oko("run")
    model.calls.clear()

    oko.choose(model, "stronger")
    oko("run", "--rejudge")

    assert [call.before for call in model.calls if call.question == "shape"] == [[]]


def test_a_shape_that_was_not_shown_is_refused(oko, model, workshop):
    model.script = lambda call: good_judge(call) | {"existing": "s7"}
    workshop.defect(shape=None)

    assert "s7, which is the id of no shape shown" in oko("shapes", "reconcile", status=1).stderr


def test_workers_that_meet_one_new_shape_make_one_and_merging_ranks_it_first(oko, model):
    def never_recognises(call):
        return good_judge(call) | ({"existing": None} if call.question == "shape" else {})

    model.script = never_recognises
    for number, shape in enumerate(["Skips the tests", "skips the tests.", "Runs no test"] * 2):
        complain(oko, f"s-{number}", shape)
    oko.start_workers(2)

    most, other = oko.json("run")["shapes"]

    assert (most["openInstances"], other["openInstances"]) == (4, 2)
    merged = oko.json("shapes", "merge", other["id"], most["id"])
    assert (len(merged["members"]), merged["task"]) == (6, most["task"])
    assert oko.json("tasks", "show", other["task"])["state"] == "dropped"
    for session in range(6):
        oko("sessions", "forget", f"s-{session}")
    assert oko.sql("SELECT name FROM shapes") == []


def test_the_prompt_stays_small_among_thousands_of_shapes(oko, model, workshop):
    known = "Loses refunds on retry"
    workshop.defect(shape="Leaves the certificate unchecked")
    oko.sql(
        "INSERT INTO shapes (product_id, name, spelling) SELECT product_id, 'Filler ' || n, n"
        " FROM shapes, generate_series(1, 5000) n"
    )
    oko.sql(
        "UPDATE shapes SET name = %s, spelling = lower(%s) WHERE spelling = '2500'", *[known] * 2
    )
    complain(oko, "s-1", known)

    oko("run")

    [call] = [call for call in model.calls if call.question == "shape"]
    assert len(call.before) == 16
    assert len(str(call.body["messages"])) < 800 * 3.5
    assert known in [shown["text"] for shown in call.before]
    assert oko.json("defects", "list", "--session", "s-1")[0]["shapeId"] == "shape-2501"


def test_a_vague_shape_leaves_the_defect_pending_and_unreviewable(oko, model, workshop):
    model.script = lambda call: good_judge(call) | {"flaw": "Bad"}
    defect, revision = workshop.defect(shape=None), workshop.shop.commit({"a.py": "x = 1\n"})

    refused = oko("defects", "shape-review", defect, "--revision", revision, status=1)

    assert "too vague to act on" in refused.stderr
    [listed] = oko.json("defects", "list")
    assert listed["shape"] is None
    assert "too vague" in listed["shapePendingCause"]
