"""Scorecards of someone who has no supervisors: rates by model, and the operator's verdicts."""

from support.transcripts import Claude

LOWEST = -(2**63)


def cards(oko, *flags):
    return {card["model"]: card for card in oko.json("scorecard", "standing", *flags)["models"]}


def test_models_are_compared_by_rates_with_their_denominators(oko, model):
    poor = Claude("poor").user("Sort by date").agent("Sorted by name.", "model-a")
    poor.user("That is wrong").agent("Sorry.", "model-a").write(oko.user_home)
    good = Claude("good").user("Add a footer").agent("Added.", "model-b")
    good.user("Thanks, it works").agent("Good.", "model-b").user("Add a logo")
    good.agent("Added.", "model-b").write(oko.user_home)
    oko("run")

    ranked = cards(oko)

    assert list(ranked) == ["model-b", "model-a"]
    assert ranked["model-a"]["rates"] == {
        "judgedMessages": 2,
        "defects": 1,
        "defectsPerHundred": 50,
        "decidedTasks": 1,
        "notDone": 1,
        "notDonePerHundred": 50,
    }
    unproven_left_out = [ranked["model-b"]["rates"][key] for key in ("decidedTasks", "notDone")]
    assert unproven_left_out == [1, 0]
    assert "1 of 1 decided" in oko("sessions", "scorecard").stdout
    printed = oko("scorecard", "--product", "shop", "--until", "1d").stdout
    assert all(words in printed for words in ("Too early to compare", "Claude Code", "too few"))
    empty = oko("scorecard", "--product", "shop", "--since", "1d")
    assert "An earlier --since takes in more, and `oko scorecard --product shop`" in empty.stdout
    assert "`--since 2025-0" in empty.stderr
    assert cards(oko, "--model", "model-a", "--since", "1d") == {}
    assert "no repository is named" in oko("scorecard", "--product", "shpo", status=1).stderr
    assert "model-a, model-b" in oko("scorecard", "standing", "--model", "c", status=1).stderr
    oko("scorecard", "standing", "--model", "model-a", "--session", "poor", status=2)


def test_the_operators_verdict_gives_the_lowest_standing_until_it_is_superseded(oko):
    session = Claude().user("Sort by date").agent("No.", "model-a").user("The worst answer yet")
    session.agent("Sorry.", "model-b").user("I take that back").write(oko.user_home)
    oko("run", "--no-judge")

    def rule(ordinal, subject, **options):
        message = ("--session", "s-1", "--ordinal", ordinal)
        return oko("rulings", "record", *message, "--subject", subject, **options)

    assert "verdict:worst names no message" in rule(2, "verdict:worst", status=1).stderr
    rule(1, "verdict:worst:s-1#1")
    rule(2, "verdict:worst:s-1#2")

    report = oko.json("scorecard", "standing")
    early, judged = report["operatorVerdicts"]
    assert "made no model call before the verdict at 2025-03-01T09:00:05" in early["unread"]
    assert (judged["said"], judged["model"]) == ("The worst answer yet", "model-a")
    [card] = report["sessions"]
    assert (card["standing"], card["standingLevel"]) == (LOWEST, "frustrated")
    assert report["models"][-1]["credits"]["operatorVerdicts"] == [judged]
    assert oko("scorecard", "standing").stdout.count("operator verdict") == 2
    oko("sessions", "role", "adopt", "claude:lead", "--supervisor")
    post = oko.json("sessions", "send", "s-1", "--text", "Again", "--from", "claude:lead")
    assert 'The user said: "The worst answer yet"' in post["text"]

    rule(3, "tone")
    oko("rulings", "supersede", judged["ruling"], "ruling-3")
    assert [each["ordinal"] for each in oko.json("scorecard", "standing")["operatorVerdicts"]] == [
        1
    ]
