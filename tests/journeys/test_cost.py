"""Knowing and bounding what a pass spends, and asking another model again."""

import json

import pytest

from support.model_server import Http, completion
from support.scripted_judge import aligned, good_judge
from support.transcripts import Claude


@pytest.fixture
def corrected(oko):
    Claude().turn("Sort by date", "Sorted by name.").turn("Wrong order").write(oko.user_home)


def test_a_dry_run_counts_the_calls_that_the_run_then_makes(oko, model):
    """One message in five is a complaint, as the estimate assumes."""
    Claude().turns(2).turn("Wrong order").turn("Add a list").turn("Add tax").write(oko.user_home)
    estimate = oko.json("run", "--dry-run")
    assert model.calls == []

    report = oko.json("run")

    for question, calls in {"reading": 5, "reflection": 1, "review": 1}.items():
        assert (
            estimate["questions"][question]["calls"] == report["usage"][question]["calls"] == calls
        )
        sent = sum(len(call.sent) for call in model.calls if call.question == question)
        assert sent / 4.5 < estimate["questions"][question]["inputTokens"] < sent / 3
    assert oko.json("run", "--dry-run")["calls"] == 0


def test_max_tokens_stops_cleanly_with_the_rest_pending(oko, model):
    Claude().turns(30).write(oko.user_home)
    model.script = lambda call: Http(200, completion(good_judge(call), prompt_tokens=600))

    report = oko.json("run", "--max-tokens", 5000)

    assert 4 <= len(model.calls) <= 5000 // 610
    assert not report["complete"]
    [cause] = report["coverage"]["reading"]["causes"]
    assert "reached its limit: --max-tokens 5000" in cause["cause"]
    assert oko.json("run")["complete"]
    assert len(model.asked("reading")) == 30


def test_judgments_show_gives_exactly_what_was_sent_and_answered(oko, model, corrected):
    model.script = lambda call: good_judge(call) if "was refused" in call.material else "Hm\x1b[2J"
    [defect] = oko.json("run")["defects"]

    shown = oko.json("judgments", "show", defect["id"])

    made = [c for c in model.calls if c.question == "reflection" and c.text == "Wrong order"]
    assert [call["sent"].encode() for call in shown["calls"]] == [call.sent for call in made]
    assert json.loads(shown["calls"][1]["answered"]) == completion(good_judge(made[1]))
    printed = oko("judgments", "show", shown["judgments"][0]["id"]).stdout
    assert made[0].material in printed
    assert "\x1b" not in printed


def test_rejudge_asks_todays_model_and_keeps_ids_and_the_operators_word(oko, model, corrected):
    [defect] = oko.json("run")["defects"]
    oko("tasks", "kind", oko.json("messages", "list")[0]["messageId"], "remark")
    oko.choose(model, "stronger")
    model.calls.clear()
    oko("run")
    assert model.calls == []

    [again] = oko.json("run", "--rejudge")["defects"]

    assert (again["id"], again["judgedBy"]) == (defect["id"], "stronger")
    assert model.asked("reading") == ["Wrong order"]
    assert [m["readBy"] for m in oko.json("messages", "list")] == ["operator", "stronger"]
    assert oko.json("run", "--rejudge", "--dry-run")["calls"] == 0

    oko.choose(model, "third")
    model.script = lambda call: aligned(call) if call.question == "reflection" else good_judge(call)
    oko("run", "--rejudge")

    assert [d["state"] for d in oko.json("defects", "list", "--all")] == ["withdrawn"]


def test_a_failed_rejudge_leaves_the_earlier_answers_standing(oko, model, corrected):
    before = oko.json("run")["defects"]
    oko.choose(model, "broken")
    model.script = lambda call: Http(401)

    assert oko.json("run", "--rejudge", status=1)["defects"] == before


def test_on_a_terminal_a_large_run_is_confirmed_first(oko, model):
    session = Claude()
    for number in range(12):
        session.turn(f"Read log {number}: " + "a line of it\n" * 25_000)
    session.write(oko.user_home)

    shown = oko.on_terminal("run", typed="n\n", status=1)

    assert "Go on?" in shown
    assert model.calls == []
