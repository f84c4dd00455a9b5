"""A rule of the user's own, from `oko lessons add` to its retirement, with its guard."""

import pytest

from oko.guards.firings import log_firing
from oko.guards.in_force import read_in_force
from oko.settings import Settings
from oko_api.mcp.answers import Answers
from oko_api.operations.lessons import adding, approvals
from oko_api.operations.reports.brief import brief_for_checkout
from support.corrections import corrected
from support.transcripts import Claude
from support.web import Served

RULE = "Ask before you delete a branch."
GUARD = ("--stop-command", "git branch -D")


def add(oko, *flags, **how):
    return oko("lessons", "add", "--text", RULE, *flags, **how)


def in_force(oko):
    return [(g.guard.pattern, g.product, bool(g.paused_until)) for g in read_in_force(oko.home)]


@pytest.fixture
def file(oko, model, workshop):
    session = Claude("one", str(workshop.shop.path)).user("Tidy up").call("git branch -D a", "")
    session.write(oko.user_home)
    oko("index", "sync")
    (path := workshop.shop.path / "AGENTS.md").write_text("- Mine\n")
    return path


def test_a_guard_is_in_force_from_its_approval_to_its_retirement(oko, file):
    oko.folder = file.parent
    shown = add(oko, *GUARD).stdout

    assert f"+- {RULE}" in shown
    assert "“git branch -D a”" in shown
    assert (file.read_text(), in_force(oko)) == ("- Mine\n", [])

    approved = oko("approvals", "approve", "1", "--stop-command", "git branch")
    assert "Nothing enforces it yet" in approved.stdout
    assert in_force(oko) == [("git branch", "shop", False)]
    oko("lessons", "pause", "1", "--for", "2h")
    assert in_force(oko) == [("git branch", "shop", True)]
    oko("lessons", "resume", "1")
    assert in_force(oko) == [("git branch", "shop", False)]

    log_firing(oko.home, "lesson-1", "one", "deny", "git branch -D a")
    [effect] = oko.json("lessons", "effects")
    assert (effect["title"], effect["verdict"], effect["fired"]) == (RULE, "no rate to measure", 1)

    [line] = [line for line in file.read_text().splitlines() if RULE in line]
    file.write_text(f"- Git\n  - Mine\n  {line.replace(RULE, 'Ask me.')}\n  - Mine too\n")
    assert oko.json("lessons", "show", "1")["rule"] == "Ask me."
    brief = oko("brief").stdout
    assert "not approved in Oko):\n- lesson-1: Ask me." in brief
    assert (RULE in brief, "user approved" in brief) == (False, False)
    oko("lessons", "resume", "1")
    assert [each.rule for each in read_in_force(oko.home)] == [RULE]
    oko("lessons", "retire", "1")
    assert (file.read_text(), in_force(oko)) == ("- Git\n  - Mine\n  - Mine too\n", [])


@pytest.mark.slow
def test_a_guard_is_not_doubled_and_what_does_not_hold_is_said(oko, file):
    oko.folder = file.parent
    add(oko, *GUARD)
    oko("approvals", "approve", "1")
    assert "lesson-1 already has" in add(oko, *GUARD, status=1).stderr
    add(oko, "--protect", ".env")
    add_again = oko("approvals", "approve", "2", *GUARD, status=1)
    assert "lesson-1 already has" in add_again.stderr

    whole = file.read_text()
    file.write_text(noted := whole.replace(RULE, f"My note about prod. {RULE}"))
    assert "your own text" in oko("lessons", "retire", "1", status=1).stderr
    assert file.read_text() == noted
    assert "has gone from" in oko("approvals", "approve", "2", status=1).stderr
    file.write_text(whole)
    oko("approvals", "approve", "2")
    oko.sql(
        "UPDATE lessons SET source = 'preference', source_id = 'x', rule = 'you delete' "
        "WHERE is_stated"
    )
    assert oko.json("lessons", "show", "2")["inFile"] is True  # a judge quotes part of a line
    oko("lessons", "retire", "1")
    assert "its line has gone from" in oko("lessons", "list").stdout
    assert "lesson-1  (retired)" in oko("lessons", "effects").stdout


@pytest.mark.slow
def test_doctor_warns_of_a_guard_that_no_connected_agent_enforces(oko):
    add(oko, "--everywhere", "--file", oko.folder / "AGENTS.md", *GUARD)
    oko("approvals", "approve", "1")

    assert "nothing enforces your 1 guard" in oko("doctor", status=1).stdout


def test_rules_come_first_in_the_brief_and_an_excluded_folder_has_only_those_for_all(oko, file):
    settings = Settings.read(oko.variables())
    rules = [f"Rule {number}: " + "ask first " * 9 + "please." for number in range(4)]
    for number, rule in enumerate(rules):
        place = {"product": "shop"} if number else {"everywhere": True}
        approvals.approve(settings, adding.add_lesson(settings, rule, file=file, **place).id)
    oko("defects", "record", "--product", "shop", "--title", "Slow", "--evidence", "orders.csv")

    def brief(tokens):
        return brief_for_checkout(settings, file.parent, tokens)

    whole = brief(1500)
    tight = brief(whole.tokens - 1).text
    assert (all(rule in tight for rule in rules), "Slow" in tight) == (True, False)
    assert "rules did not fit" in brief(100).text
    unknown = Answers(settings, all_products=False).rules("/work/unheard-of", None)
    assert (rules[0] in unknown, "unheard-of" in unknown) == (True, False)

    oko("products", "exclude", file.parent)
    text = brief(1500).text
    assert [each for each in (*rules, "Slow", "shop") if each in text] == rules[:1]


def test_a_rule_for_everywhere_goes_into_all_files_or_none(oko):
    claude, codex = oko.user_home / ".claude/CLAUDE.md", oko.user_home / ".codex/AGENTS.md"
    for path in (claude, codex):
        path.parent.mkdir(exist_ok=True)
    codex.write_text("Mine")
    assert "It is not tested" in add(oko, "--everywhere", *GUARD).stdout
    codex.chmod(0o400)

    assert "read-only" in oko("approvals", "approve", "1", status=1).stderr
    assert (claude.exists(), in_force(oko)) == (False, [])

    codex.chmod(0o600)
    oko("approvals", "approve", "1", "--no-guard", "--text", "Use postgres://app:app@localhost/t")
    assert all("- Use postgres://app:app@localhost/t <" in p.read_text() for p in (claude, codex))
    assert in_force(oko) == []
    oko("lessons", "retire", "1")
    assert (claude.exists(), codex.read_text()) == (False, "Mine")


@pytest.mark.slow
def test_a_stated_rule_gets_only_its_guard_which_follows_a_merge(oko, file):
    file.write_text(stated := f"* {RULE}\n")
    assert "already says that" in add(oko, "--product", "shop", status=1).stderr
    oko.folder = oko.user_home
    assert "in no git checkout" in add(oko, status=1).stderr
    add(oko, "--product", "shop", *GUARD)
    assert "reject" in oko("approvals", "approve", "1", "--no-guard", status=1).stderr
    oko("approvals", "approve", "1")
    oko("products", "map", str(oko.folder / "store"), "store")
    oko("products", "merge", "shop", "store")
    assert in_force(oko) == [("git branch -D", "store", False)]

    oko("lessons", "retire", "1")
    assert (file.read_text(), in_force(oko)) == (stated, [])


@pytest.mark.slow
def test_the_api_adds_approves_and_retires_a_guard(oko, file):
    served = Served(oko, "--no-workers")
    guard = {"guardKind": "stop_command", "guardPattern": "git branch -D"}

    proposed = served.call("lessons.add", text=RULE, product="shop", **guard)
    served.call("approvals.approve", id=proposed["id"])
    served.call("products.merge", id="shop", into="shop")

    assert proposed["backtest"]["otherCount"] == 1
    assert in_force(oko) == [("git branch -D", "shop", False)]
    served.call("lessons.retire", id=proposed["subject"])
    assert (file.read_text(), in_force(oko)) == ("- Mine\n", [])


@pytest.mark.slow
def test_a_restored_backup_brings_its_guards_back_into_force(standalone):
    oko = standalone()
    (oko.user_home / ".claude").mkdir(exist_ok=True)
    add(oko, "--everywhere", *GUARD)
    oko("approvals", "approve", "1")
    backup = oko.json("backup")["file"]
    oko("lessons", "retire", "1")

    oko("restore", backup, "--replace")

    assert in_force(oko) == [("git branch -D", None, False)]


@pytest.mark.slow
def test_a_lesson_across_products_is_measured_over_all_of_them(oko, model, workshop):
    for name in ("one", "two"):
        corrected(oko, workshop.shop.path, name)
    corrected(oko, "/work/blog", "three")
    oko("run")
    add(oko, "--everywhere")
    oko("approvals", "approve", "1")
    oko.sql("UPDATE lessons SET source = 'shape', shape_id = 'shape-1'")

    [effect] = oko.json("lessons", "effects")

    before = effect["before"]
    assert (effect["product"], before["instances"], before["messages"]) == (None, 3, 9)
