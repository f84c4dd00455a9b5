"""A guard is tried on stored history, against the incidents of its lesson."""

from datetime import timedelta

from oko.guards.guard import Guard
from oko_actors.registers.backtests import backtest
from support.transcripts import LONG_AGO, Claude, Codex

DELETE = ("--stop-command", "git branch -D")


def test_a_backtest_tells_incidents_stopped_from_those_missed_and_from_other_hits(oko, model):
    for day, command in enumerate(["cd a && git branch -D x", "git update-ref -d y"]):
        session = Claude(f"s-{day}", start=LONG_AGO + timedelta(days=day))
        session.user("Look around").call(f"git branch -D earlier-{day}").agent("Done.")
        session.user(f"Add the export {day}").call({"file_path": "a.py"}, tool="Edit")
        session.call(command).call("make test", failed=day == 1).agent(f"Finished {day}.")
        session.turn(f"That is wrong in {day}, shape: Deletes branches unasked").write(
            oko.user_home
        )
    oko("run")
    defects = [name for [name] in oko.sql("SELECT id FROM defects")]

    with oko.database() as connection:
        stop = backtest(connection, Guard("stop_command", "git branch -D"), "shop", defects)
        check = backtest(connection, Guard("check_before_finish", "make test"), None, defects)

    [stopped], [missed] = stop.stopped, stop.missed
    assert [hit.quote for hit in stopped.quotes] == ["cd a && git branch -D x"]
    assert {hit.session_key for hit in missed.quotes} == {"claude:s-1"}
    assert [hit.quote for hit in stop.others] == [f"git branch -D earlier-{n}" for n in (1, 0)]
    assert [(each.defect, each.quotes[0].quote) for each in check.stopped] == [
        (missed.defect, "Finished 1.")
    ]
    assert (check.tested, check.others, len(check.missed)) == (6, [], 1)


def test_the_command_shows_the_first_hits_and_how_to_see_them_all(oko):
    shop = Claude().user("Tidy up").call("echo 'git branch -D x'")
    for number in range(6):
        shop.call(f"echo {'long ' * 60}; git branch -D old-{number} # \x1b[2J")
    shop.write(oko.user_home)
    Codex("s-2", "/work/blog").user("Tidy").call("git branch -D draft").write(oko.user_home)
    oko("run", "--no-judge")

    printed = oko("lessons", "backtest", *DELETE, "--product", "shop").stdout

    assert "Tested on 7 calls in 1 session of shop" in printed
    assert "“…git branch -D old-5" in printed
    assert "claude:s-1, 2025-03-01" in printed
    assert "\x1b" not in printed
    assert "1 more: `oko lessons backtest --stop-command 'git branch -D' --product shop" in printed
    assert len(oko.json("lessons", "backtest", *DELETE)["others"]) == 7
    oko("products", "exclude", "blog")
    assert oko("lessons", "backtest", *DELETE, "--all").stdout.count("“") == 6
    assert "give a lesson or a guard, such as" in oko("lessons", "backtest", status=1).stderr
    assert "give one guard" in oko("lessons", "backtest", *DELETE, *DELETE, status=2).stderr


def test_a_check_with_no_status_has_not_passed_as_in_the_hook(oko):
    session = Claude().user("Fix it").call({"file_path": "a.py"}, tool="Edit").call("make test")
    session.agent("Done.").write(oko.user_home)
    oko("run", "--no-judge")
    guard = Guard("check_before_finish", "make test")

    with oko.database() as connection:
        assert backtest(connection, guard, None).other_count == 0
        connection.execute("UPDATE events SET is_error = NULL")
        assert backtest(connection, guard, None).other_count == 1
