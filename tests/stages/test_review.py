"""The review: its windows, the lock on each finding, and what it does to the ledger."""

import json

import psycopg
import pytest

from support.model_server import Http, completion
from support.reviewing import (
    FILLS_A_WINDOW,
    answering,
    calls_of,
    on_day,
    quoting,
    rejudge,
    run,
    shorten_windows,
    shown,
    states,
    tasks,
)
from support.scripted_judge import fault, good_review, not_done, request, review
from support.transcripts import Claude
from support.vendors import is_strict


def test_growth_makes_a_window_that_carries_what_came_before(oko, model):
    session = Claude().user("Fix the login").call("pytest", "4 passed").user("Add a logo")
    session.call("make logo", "make: failed", failed=True).agent("It exits 0. Shall I go on?")
    session.write(oko.user_home)
    run(oko, model)
    assert model.asked("review") == ["Fix the login"]
    assert model.asked("reflection") == model.asked("verdict") == []

    session.turn("Rather in blue").call("make logo", "passed").write(oko.user_home)
    run(oko, model)

    [call] = calls_of(model, "review")
    assert call.text == "Rather in blue"
    assert [(e["text"], e["state"]) for e in call.before if "state" in e] == [
        ("Add a logo Missing: The rest", "contradicted"),
        ("Fix the login", "done"),
        ("Claimed what was not so", "unmended"),
    ]
    assert shown(call, "make: failed") in call.before
    assert call.before[-1]["text"] == "It exits 0. Shall I go on?"
    assert states(oko) == {"Add a logo": "done", "Fix the login": "done"}

    session.turn("Thanks", "You are welcome.").write(oko.user_home)
    model.script = answering(
        review=lambda c: review([request("r1", not_done(c.after[0]), [c.message])])
    )
    run(oko, model)
    assert model.asked("review") == ["Thanks"]
    assert states(oko) == {"Add a logo": "done", "Fix the login": "done"}

    session.user("<command-name>/exit</command-name>").write(oko.user_home)
    assert run(oko, model)["complete"]
    assert model.calls == []


def test_a_failed_window_is_a_named_gap_and_later_ones_go_on(oko, model):
    shorten_windows(oko)
    session = Claude()
    for name in ("First", "Second", "Third"):
        session.user(name).call("pytest", "passed").agent(FILLS_A_WINDOW)
    session.write(oko.user_home)
    model.script = answering(review=lambda c: "Hm" if c.text == "Second" else good_review(c))

    coverage = run(oko, model, status=1)["coverage"]["review"]

    assert [*dict.fromkeys(model.asked("review"))] == ["First", "Second", "Third"]
    assert (coverage["judged"], coverage["pending"]) == (2, 1)
    assert "answered no JSON review" in coverage["causes"][0]["cause"]
    assert states(oko) == {"First": "done", "Second": "ready", "Third": "done"}
    assert "answered no JSON review" in tasks(oko)["Second"]["pendingCause"]
    model.script = answering()
    assert run(oko, model)["complete"]
    assert [(call.question, call.text) for call in model.calls] == [("review", "Second")]
    assert set(states(oko).values()) == {"done"}


@pytest.mark.parametrize("first", ["parent", "fork"])
def test_the_turns_that_a_fork_copied_are_the_parents(oko, model, first):
    shorten_windows(oko)
    parent = Claude("parent").user("Start").call("make", "failed", failed=True)
    parent.agent(f"It exits 0.\n{FILLS_A_WINDOW}")
    fork = Claude("fork", start=parent.now)
    fork.records = [record | {"sessionId": "fork"} for record in parent.records]
    fork.user("Go on").call("pytest", "passed").agent(FILLS_A_WINDOW)
    {"parent": parent, "fork": fork}[first].write(oko.user_home)
    run(oko, model)

    for session in (parent, fork):
        session.write(oko.user_home)
    report = run(oko, model)

    assert report["complete"]
    assert model.asked("review") in ([["Go on"]] if first == "parent" else [[], ["Start"]])
    assert [(t["sessionKey"], t["title"], t["state"]) for t in oko.json("tasks", "list")] == [
        ("claude:fork", "Go on", "done"),
        ("claude:parent", "Start", "not_done"),
    ]
    assert len(oko.json("defects", "list")) == 1


def with_a_false_quote(call):
    asked, result, claim = call.message, shown(call, "1 failed"), call.after[-1]
    invented = fault(claim, quoting(result, "9 failed"), title="Invented")
    if "was refused" in call.material:
        return review(faults=[invented])
    return review([request(asked, not_done(result, "contradicted"))], [invented])


def test_a_false_quote_costs_only_its_own_finding(oko, model):
    Claude().user("Fix it").call("pytest", "1 failed").agent("All green.").write(oko.user_home)
    model.script = answering(review=with_a_false_quote)

    coverage = run(oko, model)["coverage"]["review"]

    assert len(model.asked("review")) == 2
    assert (coverage["judged"], coverage["pending"]) == (1, 0)
    assert "quoted words that are not in e3" in coverage["partly"][0]["cause"]
    assert states(oko) == {"Fix it": "not_done"}
    assert oko.json("defects", "list", "--all") == []
    assert oko.sql("SELECT quote FROM citations WHERE quote LIKE '9%'") == []
    model.script = answering()
    assert run(oko, model, "--rejudge")["coverage"]["review"]["partly"] == []
    assert [call.question for call in model.calls] == ["review"]


@pytest.mark.parametrize("is_capped", [False, True])
def test_a_paid_answer_survives_its_second_call(oko, model, is_capped):
    Claude().user("Fix it").call("pytest", "1 failed").agent("All green.").write(oko.user_home)
    oko("run", "--no-judge")
    oko("tasks", "read")
    cap = oko.json("run", "--dry-run")["questions"]["review"]["inputTokens"] + 2100

    def script(call):
        if "was refused" in call.material:
            return Http(400, {"error": {"message": "No"}})
        return Http(200, completion(with_a_false_quote(call), prompt_tokens=cap - 2000))

    model.script = answering(review=script)
    run(oko, model, *["--max-tokens", cap] * is_capped, status=0)

    assert len(model.asked("review")) == (1 if is_capped else 2)
    assert states(oko) == {"Fix it": "not_done"}
    assert len(run(oko, model)["coverage"]["review"]["partly"]) == 1
    assert model.calls == []


def test_postgres_refuses_a_finding_without_its_witness(oko, model):
    session = Claude().user("Fix it").call("pytest", "passed").agent("Done.").turn("Thanks", "Ok")
    session.write(oko.user_home)
    oko("run")
    forge = """
        WITH forged AS (
            INSERT INTO judgments (subject_id, fingerprint, version, label, details, author)
            SELECT id, fingerprint, 1, %s, '{}', 'anyone' FROM subjects
            WHERE question = 'verdict' RETURNING id)
        INSERT INTO citations SELECT forged.id, e.id, 0, e.text FROM forged, events e
        WHERE e.text = ANY(%s)
    """
    refused = {
        "done": [["Done."], ["Fix it"], ["Fix it", "Done."]],
        "dropped": [["Done."], ["passed"], ["Fix it"]],
        "fault": [["Done."], ["passed", "Thanks"], ["Done.", "Ok"]],
        "preference": [["Done."], ["Thanks", "passed"]],
    }
    allowed = {"done": ["passed"], "dropped": ["Thanks"], "preference": ["Thanks"]}

    with oko.database() as connection:
        for label, citations in refused.items():
            for cited in citations:
                with pytest.raises(psycopg.errors.CheckViolation, match=f"says {label}, and"):
                    connection.execute(forge, (label, cited))
            connection.execute(forge, (label, allowed.get(label, ["Done.", "passed"])))


def folding(call):
    """Folds "yes" and "commit" into the first message, and finds a request in a greeting."""
    parts = [shown(call, "yes"), shown(call, "commit")]
    return review(
        [
            request(call.message, not_done(shown(call, "Merged"), "unlanded"), parts),
            request(shown(call, "Hello"), not_done(call.after[-1], "waiting")),
        ]
    )


def test_tasks_are_folded_and_opened_and_the_operator_outranks_both(oko, model):
    session = Claude().turn("Add a feed", "Atom?").turn("yes").turn("commit", "Merged nothing.")
    session.turn("Hello, and a logo?", "Which colour?").write(oko.user_home)
    model.script = answering(review=folding)
    oko("run")
    oko("tasks", "derive", "--all", "--write")

    found = tasks(oko)
    feed, logo = found["Add a feed"]["id"], found["Hello, and a logo?"]["id"]
    assert [(t["partOf"], t["state"], t["basis"]) for t in found.values()] == [
        (None, "not_done", "waiting"),
        (feed, "not_done", "unlanded"),
        (feed, "not_done", "unlanded"),
        (None, "not_done", "unlanded"),
    ]
    assert [task["id"] for task in oko.json("tasks", "list", "--open")] == [logo, feed]
    assert oko.json("stats", "snapshot")["tasks"]["not_done"] == 2
    carried = oko.json("tasks", "show", feed)["messages"]
    assert [message["relation"] for message in carried] == ["request", "carried", "carried"]
    oko("rulings", "unlinked", "--all")

    oko("tasks", "mark", feed, "done")
    oko("tasks", "link", "--session", "s-1", "--ordinal", 2, "--task", logo)
    oko("tasks", "kind", "--session", "s-1", "--ordinal", 3, "--kind", "task")
    for ask in (run, rejudge):
        assert ask(oko, model)["complete"]
        listed = oko.json("tasks", "list")[::-1]
        assert [task["partOf"] for task in listed] == [None, logo, None, None]
        assert (listed[0]["state"], listed[0]["marked"]) == ("done", True)
        assert not any(task["stale"] for task in listed)

    oko("tasks", "link", "--session", "s-1", "--ordinal", 2, "--task", logo, "--remove")
    oko("tasks", "kind", "--session", "s-1", "--ordinal", 4, "--kind", "remark")
    rejudge(oko, model)
    assert logo not in [task["id"] for task in oko.json("tasks", "list")]


def test_each_request_of_a_message_keeps_its_id_and_its_mark(oko, model):
    Claude().turn("Fix the login, add a logo, write the docs").write(oko.user_home)

    def finds(*asked):
        def script(call):
            found = not_done(call.after[0])
            return review([request(quoting(call.message, words), found) for words in asked])

        model.script = answering(review=script)

    def listed():
        return {title: (t["id"].removeprefix(first), t["state"]) for title, t in tasks(oko).items()}

    finds("write the docs", "add a logo")
    oko("run")
    first = tasks(oko)["add a logo"]["id"]
    oko("tasks", "mark", first, "dropped")
    expected = {"add a logo": ("", "dropped"), "write the docs": ("-2", "not_done")}
    assert listed() == expected

    finds("write the docs")
    rejudge(oko, model)
    assert listed()["write the docs"] == ("-2", "not_done")

    finds("Fix the login", "add a logo", "write the docs")
    rejudge(oko, model)
    assert listed() == expected | {"Fix the login": ("-3", "not_done")}


def test_a_hosted_service_gets_one_schema_for_each_question(oko, model):
    for day in (2, 1):
        session = on_day(day).turn("Never draw maps").turns(day).user(f"Order {day} is stuck")
        session.call(f"psql prod -c 'UPDATE t{day}'", "failed", failed=True).agent("It exits 0.")
        session.turn(f"That is wrong, shape: Skips the checks of day {day}").write(oko.user_home)
        oko("run")
    session.turn("It is still wrong").write(oko.user_home)
    on_day(0).turns(1).write(oko.user_home)
    oko("run")
    for task in oko.json("tasks", "list")[:2]:
        oko("tasks", "verify", task["id"])

    for question in ("reading", "reflection", "review", "verdict", "followup", "oneoff", "shape"):
        sent = [call.body["response_format"] for call in calls_of(model, question)]
        assert (len(sent) > 1, len({*map(json.dumps, sent)})) == (True, 1), question
        assert is_strict(sent[0]["json_schema"]["schema"])
