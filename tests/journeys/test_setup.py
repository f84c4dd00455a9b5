"""`oko setup`, and what leads a new user to it."""

import os
import re
from datetime import UTC, datetime, timedelta

import pytest

from support.providers import KEY, Ollama, OpenAI
from support.screen import Screen
from support.stand_in_agent import StandIn
from support.stored import everything_stored
from support.transcripts import Claude, Codex

WHICH, FOLDERS, GO = "Which one, 1 to", "or Enter to go on: ", "Judge them now? [Y/n]: "
UNATTENDED = ("setup", "--exclude-nothing", "--yes")


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days, hours=1)


def corrected(session, days, writer=Claude, directory="/work/shop"):
    made = writer(session, directory, days_ago(days)).turn(f"Sort {session}", "Sorted by name.")
    return made.turn("Wrong order")


def install(oko, program):
    agent = StandIn(oko.folder / program, program)
    oko.environment["PATH"] += f"{os.pathsep}{agent.path.parent}"
    return agent


def from_a_fresh_home_to_findings(oko, server):
    server.script = Ollama()
    corrected("orders", 40).write(oko.user_home)
    corrected("prices", 90, Codex).write(oko.user_home)
    Claude("client", "/clients/acme", days_ago(3)).turn("Classified").write(oko.user_home)
    screen = Screen(oko, "setup", OLLAMA_HOST=server.origin.removeprefix("http://"))

    folders = screen.answer(FOLDERS, "7")
    assert "no folder is numbered 7" in screen.answer(FOLDERS, "2")
    screen.answer(FOLDERS, "")
    screen.answer(WHICH, "1")
    screen.answer("Model, by number or name: ", "1")
    screen.answer("small call? [Y/n]: ", "n")
    cost = screen.until(GO)
    assert not [call for call in server.calls if "completions" in call.path]
    screen.answer("", "")
    found = screen.end()

    assert re.search(r"Claude Code +2 +3 days ago +40 days ago\nCodex +1 +90 days ago", folders)
    assert "1  /work/shop (2 transcripts)\n   2  /clients/acme (1 transcript)" in folders
    assert re.search(
        r"2 sessions, with 4 messages of yours.\n  shop: .*\n  shop: .*\nThis asks", cost
    )
    assert found.index("Sort orders") < found.index("Wrong order") < found.index("Sort prices")
    assert "2 defects in 2 sessions" in found
    assert "oko serve --open" in found
    assert not re.search("Brama|Lake", screen.text, re.IGNORECASE)
    assert "Classified" not in everything_stored(oko) + str(server.calls)


def test_it_reaches_findings_with_no_flag_and_pays_for_nothing_twice(oko, server):
    from_a_fresh_home_to_findings(oko, server)
    server.calls.clear()

    again = Screen(oko, "setup")
    assert "acme" not in again.answer(FOLDERS, "")
    assert "1  Keep " in again.answer(WHICH, "")

    assert "judged already" in again.end()
    assert "2 defects in 2 sessions" in again.text
    assert server.calls == []


@pytest.mark.slow
def test_it_does_so_with_services_and_workers_of_its_own(standalone, server):
    fresh = standalone()
    fresh.is_warm = False

    from_a_fresh_home_to_findings(fresh, server)


def test_judges_are_offered_best_first_and_enter_starts_no_agent(oko):
    agent = install(oko, "claude")
    has_all = {"OPENAI_API_KEY": KEY, "OLLAMA_HOST": "gpu", "BRAMA_URL": "https://brama.example"}
    screen = Screen(oko, "setup", "--yes", **has_all)

    offered = screen.answer(WHICH, "")
    screen.answer(WHICH, "1")
    screen.answer("Use Claude Code as the judge? [y/N]: ", "")
    screen.until(WHICH)
    assert agent.saw("starts") == ""
    screen.answer("", "1")
    screen.answer("[y/N]: ", "y")
    assert "installs a plugin in Claude Code" in screen.answer("Connect it? [y/N]: ", "")

    assert "oko demo --recorded" in screen.end()
    assert re.findall(r"^  \d  (.*)", offered, re.MULTILINE) == [
        "Your Claude Code",
        "OpenAI, with the key in OPENAI_API_KEY",
        "Your Ollama",
        "A provider whose API key you type",
        "Your Brama",
        "A small model that Oko downloads",
        "None for now",
    ]
    assert "Text goes to gpu:11434" in offered
    assert KEY not in screen.text
    assert "plugin" not in agent.saw("starts")
    assert (oko.json("model-service", "show")["provider"], agent.calls) == ("claude", 0)


def test_off_a_terminal_it_names_the_flags_that_it_lacks(oko, server):
    server.script = OpenAI()
    for number in range(4):
        corrected(f"s-{number}", number).write(oko.user_home)
    Claude("long", start=days_ago(0)).turns(120).write(oko.user_home)

    refusal = oko("setup", status=1).stderr
    assert re.search(r"--exclude-nothing; --judge \(claude, codex, .*; --yes", refusal)
    assert "no judge is named gpt" in oko(*UNATTENDED, "--judge", "gpt", status=1).stderr
    assert oko.json("sessions", "list") == []

    judge = ("--judge", "openai", "--origin", server.origin, "--model", OpenAI.model)
    shown = oko(*UNATTENDED, *judge, "--sessions", "2", OPENAI_API_KEY=KEY).stdout

    assert "passes over 1 long session" in shown
    assert {each["sessionKey"] for each in oko.json("defects", "list")} == {
        "claude:s-0",
        "claude:s-1",
    }


def test_a_judge_that_fails_stops_it_at_the_first_session(oko, model):
    model.script = OpenAI()
    oko.choose(model, OpenAI.model, key="a-dead-key")
    for number in range(2):
        corrected(f"s-{number}", number).write(oko.user_home)

    failed = oko(*UNATTENDED, status=1)

    assert "`oko setup` tries again" in failed.stderr
    assert "Sort s-1" not in str(model.calls)
    assert "0 defects" not in failed.stdout
    again = Screen(oko, "setup", "--exclude-nothing")
    assert re.search(r"It last failed: .* 401.*1 to 4: $", again.answer("1 to 4: ", "4"), re.DOTALL)
    assert "None are judged now" in again.end()


def test_a_run_with_no_judge_leads_to_one(oko, server):
    server.script = Ollama()
    corrected("orders", 1).write(oko.user_home)
    for command in (("run",), ("doctor",), ("tasks", "judge", "--probe")):
        refused = oko(*command, status=1)
        assert "`oko setup`" in refused.stdout + refused.stderr
        assert not re.search("Brama|BRAMA|Lake", refused.stdout + refused.stderr)

    screen = Screen(oko, "run", OLLAMA_HOST=server.origin)
    screen.answer(FOLDERS, "")
    screen.answer(WHICH, "1")
    screen.answer("Model, by number or name: ", "1")
    screen.answer("small call? [Y/n]: ", "n")
    assert "This asks" in screen.answer("Go on? [y/N]: ", "y")

    assert "1 open defect" in screen.end()


def test_an_empty_period_says_what_lies_before_it(oko, model):
    path, then = corrected("orders", 40).write(oko.user_home), days_ago(40)
    os.utime(path, (then.timestamp(), then.timestamp()))

    said = oko("run", "--since", "7d").stderr
    assert "Before that: 1 unread transcript.\nThe newest is from 40 days ago" in said
    [since] = re.findall(r"`oko run --since (\S+)`", said)
    reached = oko("run", "--since", since)

    assert ("1 open defect" in reached.stdout, reached.stderr) == (True, "")
    for command in (("report",), ("tasks", "list", "--since", "1d")):
        assert "Before that: 1 indexed session." in oko(*command).stderr
    assert oko("sessions", "list", "--since", "1d", "--json").stderr == ""
