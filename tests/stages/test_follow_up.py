"""A task that one session leaves and the next finishes, whichever is reviewed first."""

import pytest

from support.reviewing import answering, everything_stored, on_day, rejudge, run, shown, tasks
from support.scripted_judge import done, good_review, request

ORDERS = {"earlier first": [[1], [2]], "later first": [[2], [1]], "together": [[1, 2]]}


def reviewed(call):
    answer, proof = good_review(call), shown(call, "Zebra passed")
    for event in call.before:
        if proof and event.get("session") == "earlier":
            answer["requests"].append(request(event["request"], done(proof)))
    return answer


def followed_up(call):
    proof = shown(call, "Zebra passed")
    updates = [done(proof) | {"id": "r1"}] if proof else []
    return {"requests": updates, "preferences": []}


def tell(oko, model, order):
    sessions = {
        1: on_day(1).user("Add the Aardvark export").call("make", "Aardvark failed", failed=True),
        2: on_day(2).turn("Never say Zebra").user("Finish Zebra").call("make", "Zebra passed"),
    }
    model.script = answering(review=reviewed, followup=followed_up)
    for days in ORDERS[order]:
        for day in days:
            sessions[day].write(oko.user_home)
        assert run(oko, model)["complete"]
    task = tasks(oko)["Add the Aardvark export"]
    assert (task["state"], task["evidence"][0]["quote"]) == ("done", "Zebra passed")


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.slow
def test_it_ends_as_done_and_is_owed_again_once_the_proof_is_forgotten(oko, model, order):
    tell(oko, model, order)
    if order != "together":
        assert len(model.asked("followup")) == (order == "later first")
    run(oko, model)
    assert model.calls == []
    rejudge(oko, model)
    assert tasks(oko, "--open") == {}

    oko("sessions", "forget", "day-2")

    assert "Zebra" not in everything_stored(oko)
    assert run(oko, model)["complete"]
    assert model.calls == []
    [task] = oko.json("tasks", "list")
    assert (task["state"], task["basis"]) == ("not_done", "contradicted")
    assert oko.json("evidence", "verify")["failed"] == []


@pytest.mark.parametrize("order", ["earlier first", "later first"])
def test_forgetting_the_earlier_session_leaves_the_later_one_sound(oko, model, order):
    tell(oko, model, order)
    later, stated = tasks(oko)["Finish Zebra"], oko.sql("SELECT id FROM stated_preferences")

    oko("sessions", "forget", "day-1")

    assert "Aardvark" not in everything_stored(oko)
    assert run(oko, model)["complete"]
    assert [(t["id"], t["state"]) for t in oko.json("tasks", "list")] == [(later["id"], "done")]
    assert oko.sql("SELECT id FROM stated_preferences") == stated != []
    assert oko.json("evidence", "verify")["failed"] == []


def test_an_old_request_is_carried_into_a_session_that_asks_for_its_like(oko, model):
    def about_aardvarks(call):
        known = [e for e in call.before if "request" in e and "Aardvark" in e["text"]]
        proof = shown(call, "Zebra passed")
        answer = good_review(call)
        answer["requests"] += [request(each["request"], done(proof)) for each in known if proof]
        return answer

    model.script = answering(review=about_aardvarks)
    on_day(1).user("Export Aardvark").call("make", "failed", failed=True).write(oko.user_home)
    busy = on_day(2)
    for number in range(9):
        busy.user(f"Add thing {number}").call("make", "failed", failed=True)
    busy.write(oko.user_home)
    run(oko, model)

    on_day(3).user("Finish Aardvark").call("make", "Zebra passed").write(oko.user_home)
    run(oko, model)

    assert tasks(oko)["Export Aardvark"]["state"] == "done"
