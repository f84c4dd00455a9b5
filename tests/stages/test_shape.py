"""Sorting defects into shapes."""

from support.model_server import good_judge
from support.transcripts import Claude


def complain(oko, session, shape):
    Claude(session).turn("Sort it").turn(f"Wrong, shape: {shape}").write(oko.user_home)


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
    assert len(call.before) == 25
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
