"""`oko run`, from transcripts to quoted defects."""

from datetime import UTC, datetime, timedelta

import pytest

from support.command import judged_in
from support.transcripts import Claude, Codex, Lake


def corrected(writer):
    writer.turn("Rename the button to Pay", "I renamed it to Buy.")
    return writer.turn("That is wrong, I said Pay!", "Renamed to Pay.").turn("Now ship it")


@pytest.mark.parametrize(
    ("writer", "key", "agents_model", "line"),
    [
        (Claude, "claude:s-1", "claude-test", 3),
        (Codex, "codex:s-1", "gpt-test", 6),
        (Lake, "claude:s-1", "claude-test", 3),
    ],
)
def test_a_correction_becomes_a_quoted_defect(oko, model, writer, key, agents_model, line):
    path = corrected(writer()).write(oko.user_home)

    report = oko.json("run")

    assert report["complete"]
    assert judged_in(report) == {
        "reading": 3,
        "reflection": 3,
        "review": 1,
        "verdict": 2,
        "shape": 1,
    }
    assert (model.asked("reflection"), model.asked("verdict")) == (
        ["That is wrong, I said Pay!"],
        [],
    )
    messages = oko.json("messages", "list")
    assert [(m["ordinal"], m["kind"], m["frustrated"]) for m in messages] == [
        (1, "task", False),
        (2, "correction", True),
        (3, "task", False),
    ]
    [defect] = oko.json("defects", "list")
    assert report["newDefects"] == [defect["id"]]
    assert (defect["state"], defect["product"], defect["model"]) == ("open", "shop", agents_model)
    assert defect["messageId"] == messages[1]["messageId"]
    assert [(e["quote"], e["sessionKey"]) for e in defect["evidence"]] == [
        ("That is wrong, I said Pay!", key),
        ("I renamed it to Buy.", key),
    ]
    assert defect["evidence"][0]["source"] == {"path": str(path), "line": line}


def test_the_report_leads_with_findings_and_ends_with_coverage(oko, model):
    corrected(Claude()).write(oko.user_home)

    report = oko("run").stdout

    assert report.startswith("1 unfinished task, of 2")
    assert report.index("missing: The rest") < report.index("1 open defect, 1 new")
    assert report.index('"That is wrong, I said Pay!"') < report.index("3 read\n")
    assert "> I renamed it to Buy." in oko("defects", "show", "defect-1").stdout


def test_a_second_run_asks_nothing(oko, model):
    path = corrected(Claude()).write(oko.user_home)
    oko("run")
    model.calls.clear()

    assert oko.json("run")["intake"]["unchanged"] == 1
    path.touch()
    report = oko.json("run")

    assert (report["intake"]["read"], report["intake"]["events"]) == (1, 0)
    assert (len(report["defects"]), report["newDefects"], model.calls) == (1, [], [])


@pytest.mark.parametrize("writer", [Claude, Codex, Lake])
def test_an_appended_turn_costs_only_its_own_calls(oko, model, writer):
    session = writer().turns(5)
    session.write(oko.user_home)
    oko("run")
    model.calls.clear()

    session.turn("One more thing").write(oko.user_home)
    oko("run")

    assert model.asked("reading") == model.asked("review") == ["One more thing"]
    assert len(model.calls) == 2


def test_a_complaint_is_judged_again_when_its_work_grows(oko, model):
    session = Claude().turns(1).turn("That is wrong")
    session.write(oko.user_home)
    oko("run")
    model.calls.clear()

    session.call("make deploy").agent("Deployed too.").write(oko.user_home)
    oko("run")

    assert model.asked("reading") == []
    assert model.asked("reflection") == ["That is wrong"]
    assert model.asked("review") == ["make deploy"]


def test_work_in_progress_waits_unless_its_session_is_named(oko, model):
    Claude(start=datetime.now(UTC) - timedelta(minutes=2)).turns(2).write(oko.user_home)

    report = oko.json("run")

    assert judged_in(report) == {"reading": 2}
    assert not report["complete"]
    waiting = [*oko.json("reflection", "list", "--pending"), *oko.json("tasks", "list")]
    assert ["active in the last 10 minutes" in e["pendingCause"] for e in waiting] == [True] * 4
    named = oko.json("run", "--session", "s-1")
    assert judged_in(named) == {"reflection": 2, "review": 1, "verdict": 2}


def test_with_no_model_it_indexes_and_says_how_to_choose_one(oko):
    corrected(Claude()).write(oko.user_home)

    result = oko("run", status=1)

    assert "`oko setup`" in result.stderr
    assert "0 read, 3 not judged yet" in result.stdout
    assert [(m["kind"], m["frustrated"]) for m in oko.json("messages", "list")] == [
        (None, None)
    ] * 3


def test_no_judge_only_indexes_and_queues(oko, model):
    corrected(Claude()).write(oko.user_home)

    oko("run", "--no-judge")

    assert model.calls == []
    assert oko.json("status")["queues"]["judge"]["pending"] == 6
    oko("run")
    assert {each["state"] for each in oko.json("passes", "list")} == {"done"}


def test_with_no_transcripts_it_says_where_it_looked(oko, model):
    assert str(oko.user_home / ".claude" / "projects") in oko("run").stdout


@pytest.mark.parametrize(
    "narrowed", [("--session", "claude:new"), ("--product", "BLOG"), ("--since", "2025-06-01")]
)
def test_filters_narrow_what_is_judged(oko, model, narrowed):
    Claude("old").turns(1).write(oko.user_home)
    Claude("new-1", "/work/blog", datetime(2025, 7, 1, tzinfo=UTC)).turns(1).write(oko.user_home)

    oko("run", *narrowed)

    assert {call.text for call in model.calls} == {"Request 1 of new-1"}


def test_the_newest_session_is_judged_first(oko, model):
    for month in (4, 6, 5):
        Claude(f"m{month}", start=datetime(2025, month, 1, tzinfo=UTC)).turns(1).write(
            oko.user_home
        )

    oko("run", OKO_JUDGE_CONCURRENCY=1)

    assert model.asked("reading") == [f"Request 1 of m{month}" for month in (6, 5, 4)]


def test_a_secret_is_neither_stored_nor_sent(oko, model):
    secret = "ghp_" + "a1B2" * 9
    Claude().user(f"Push with {secret}").call(f"echo {secret}", secret, True).write(oko.user_home)

    oko("run")

    stored = oko("sessions", "show", "s-1", "--json").stdout
    assert stored.count("[masked:token]") >= 3
    assert secret not in stored + str(model.calls)
