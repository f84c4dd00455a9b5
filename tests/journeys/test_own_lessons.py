"""A rule of the user's own, from `oko lessons add` to its retirement, with its guard."""

import pytest

from oko.guards.firings import log_firing
from oko.guards.in_force import read_in_force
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

    oko("approvals", "approve", "1", "--stop-command", "git branch")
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
    assert "Ask me." in oko("brief").stdout
    oko("lessons", "retire", "1")
    assert (file.read_text(), in_force(oko)) == ("- Git\n  - Mine\n  - Mine too\n", [])


def test_a_rule_for_everywhere_goes_into_all_files_or_none(oko):
    claude, codex = oko.user_home / ".claude/CLAUDE.md", oko.user_home / ".codex/AGENTS.md"
    for path in (claude, codex):
        path.parent.mkdir(exist_ok=True)
    codex.write_text("Mine")
    add(oko, "--everywhere", *GUARD)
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
