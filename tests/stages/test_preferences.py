"""Standing preferences: the operator's latest word on a matter stands."""

import pytest

from oko_store.lessons import preferences
from oko_store.scope import Scope
from support.reviewing import answering, on_day, quoting, rejudge, run
from support.scripted_judge import cite, good_review


def stated(oko):
    with oko.database() as connection:
        found = preferences.newest_first(connection, Scope(), only_standing=False)
    return {each.quote: each for each in found}


@pytest.mark.parametrize("days", [(1, 2), (2, 1)])
def test_a_later_word_replaces_an_earlier_one_whichever_is_reviewed_first(oko, model, days):
    words = {1: "Never use tabs", 2: "Never use spaces"}

    def reviewed(call):
        answer = good_review(call)
        if call.text == words[2]:
            carried = (event["preference"] for event in call.before if "preference" in event)
            answer["preferences"][0]["sameAs"] = next(carried, None)
        return answer

    replaced = {"requests": [], "preferences": [{"id": "p1", "laterId": "q1"}]}
    model.script = answering(review=reviewed, followup=lambda _: replaced)
    for day in days:
        on_day(day).turn(words[day]).write(oko.user_home)
        assert run(oko, model)["complete"]

    earlier, later = map(stated(oko).get, words.values())
    assert (earlier.state, earlier.replaced_by, later.state) == ("replaced", later.id, "standing")
    run(oko, model)
    assert model.calls == []
    oko("sessions", "forget", "day-2")
    assert [each.state for each in stated(oko).values()] == ["standing"]


def test_an_id_and_a_dismissal_stay_with_their_words(oko, model):
    on_day(1).turn("Never use tabs. Keep answers short.").write(oko.user_home)

    def finds(*quotes):
        def script(call):
            cited = (cite(quoting(call.message, quote)) for quote in quotes)
            found = [{"citation": each, "rule": "Do so.", "sameAs": None} for each in cited]
            return good_review(call) | {"preferences": found}

        model.script = answering(review=script)
        rejudge(oko, model)
        return {quote: (each.id, each.state) for quote, each in stated(oko).items()}

    (tabs, _), (short, _) = map(finds("use tabs", "short").get, ("use tabs", "short"))
    with oko.database() as connection:
        preferences.dismiss(connection, tabs, "operator")

    assert finds("Keep answers short") == {"Keep answers short": (short, "standing")}
    assert finds("Never use tabs") == {"Never use tabs": (tabs, "dismissed")}


def test_rejudging_asks_no_follow_up_about_findings_that_it_replaced(oko, model):
    for day, said in ((2, "Never use spaces"), (1, "Never use tabs")):
        on_day(day).turn(said).write(oko.user_home)
    run(oko, model)

    assert rejudge(oko, model)["usage"]["followup"]["calls"] == 1
