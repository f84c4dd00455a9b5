"""A Claude Code session that Codex imported."""

import pytest

from support.codex import CurrentCodex, list_imports
from support.transcripts import Claude

WORDS = ("Start", "yes", "yes")


def index(oko, *sessions):
    for session in sessions:
        session.write(oko.user_home)
    oko("run", "--no-judge")
    return oko.json("messages", "list")


def said(messages):
    return sorted((message["sessionKey"], message["text"]) for message in messages)


@pytest.mark.parametrize("order", [1, -1], ids=["original first", "import first"])
def test_an_imported_turn_counts_once_where_it_was_said(oko, order):
    original = Claude("original").turn("Start").turn("yes").turn("yes")
    imported = CurrentCodex("import").imported(*WORDS).turn("yes")
    list_imports(oko.user_home, original, imported)

    first, both = (index(oko, session) for session in (original, imported)[::order])

    assert said(both) == [*(("claude:original", words) for words in WORDS), ("codex:import", "yes")]
    assert {message["messageId"] for message in first} <= {message["messageId"] for message in both}


def test_imports_count_once_when_the_original_is_gone(oko):
    notice = "<task-notification>Done</task-notification>"
    imports = [CurrentCodex(name).imported(*WORDS, notice) for name in ("one", "two")]
    list_imports(oko.user_home, Claude("original"), *imports)

    assert sorted(message["text"] for message in index(oko, *imports)) == list(WORDS)
