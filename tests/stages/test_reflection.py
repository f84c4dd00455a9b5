"""How reflections change the defect register."""

from support.scripted_judge import aligned, fault, good_judge, review
from support.transcripts import Claude


def test_a_complaint_raised_again_adds_evidence_to_its_defect(oko, model):
    session = Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order", "Sorted by id.")
    session.turn("Still wrong", "Sorted by date.").write(oko.user_home)

    oko("run")

    [defect] = oko.json("defects", "list")
    said = [e["quote"] for e in defect["evidence"] if e["sender"] == "operator"]
    assert said == ["Wrong order", "Still wrong"]
    assert [(e["state"], e["defect"]) for e in oko.json("reflection", "list")] == [
        ("aligned", None),
        ("correction", defect["id"]),
        ("correction", defect["id"]),
    ]


def test_a_divergence_and_the_complaint_about_it_are_one_defect(oko, model):
    def judge(call):
        if call.question == "review":
            return review(faults=[fault(call.after[0], call.message, form="misread_intent")])
        return good_judge(call)

    model.script = judge
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)

    oko("reflection", "run")

    [defect] = oko.json("defects", "list")
    assert {"Sort by date", "Wrong order"} <= {e["quote"] for e in defect["evidence"]}


def test_a_contrary_judgment_withdraws_a_defect_and_a_later_one_restores_it(oko, model):
    session = Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order")
    session.write(oko.user_home)
    [defect_id] = oko.json("run")["newDefects"]

    model.script = lambda call: (aligned if call.question == "reflection" else good_judge)(call)
    session.agent("It was by date after all.").write(oko.user_home)
    oko("run")

    assert oko.json("defects", "list") == []
    assert oko.json("defects", "show", defect_id)["state"] == "withdrawn"

    model.script = good_judge
    session.agent("No, it was by name.").write(oko.user_home)
    oko("run")

    assert [defect["id"] for defect in oko.json("defects", "list")] == [defect_id]
    history = oko.json("defects", "show", defect_id)["history"]
    assert [change["change"] for change in history] == [
        "recorded",
        "shaped",
        "withdrawn",
        "restored",
    ]


def test_a_defect_whose_evidence_changed_is_left_out_of_totals(oko, model):
    session = Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order")
    session.write(oko.user_home)
    oko("run")

    session.agent("One more step.").write(oko.user_home)

    report = oko.json("run", "--no-judge")
    assert (report["defects"], report["pendingDefects"]) == ([], ["defect-1"])
    assert [defect["pending"] for defect in oko.json("defects", "list")] == [True]


def test_scan_queues_without_a_model_and_process_judges_one_source(oko, model):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)

    scan = oko.json("reflection", "scan")

    assert (scan["sessions"], scan["pending"]) == ([{"sessionKey": "claude:s-1", "sources": 2}], 2)
    assert model.calls == []

    first, second = oko.json("reflection", "list", "--pending")
    assert second["context"] == "Sorted by name."
    assert len(oko.json("reflection", "process", "--source", second["id"])["defects"]) == 1
    assert [entry["id"] for entry in oko.json("reflection", "list", "--pending")] == [first["id"]]
