"""Screens as Claude Code 2.1.358 and Codex 0.177.3 draw them."""

import pytest

from oko.prompt_box import PromptBox, prompt_box

RULE = "\x1b[0m\x1b[38;5;244m" + "─" * 20 + "\x1b[39m"
CLAUDE, CODEX = "\u276f\xa0", "\x1b[1m\u203a\x1b[0m "
EMPTY, WORKING = PromptBox("", False), PromptBox("", True)


@pytest.mark.parametrize(
    ("lines", "cursor", "box"),
    [
        ([RULE, f"{CLAUDE}\x1b[7m", RULE], (2, 1), EMPTY),
        ([RULE, f"{CLAUDE}\x1b[7mT\x1b[0;2mry this", RULE], (2, 1), EMPTY),
        ([RULE, f"{CODEX}\x1b[2mAsk Codex to do anything", RULE], (2, 1), EMPTY),
        ([RULE, CLAUDE, RULE, "  manual mode on · esc to interrupt"], (2, 1), WORKING),
        (["✢ Percolating…", RULE, CLAUDE, RULE], (2, 2), WORKING),
        (["◦ Working (3s • esc to interrupt)", RULE, CODEX, RULE], (2, 2), WORKING),
        ([RULE, f"{CODEX}half", RULE], (2, 1), PromptBox("half", False)),
        ([RULE, f"{CLAUDE}\x1b[7mh", RULE], (2, 1), PromptBox("h", False)),
        ([RULE, f"{CODEX}\x1b[38;2;2;2;2mgrey", RULE], (2, 1), PromptBox("grey", False)),
        ([RULE, CODEX, "  below", RULE], (2, 1), PromptBox("below", False)),
        ([RULE, f"{CODEX}  ", RULE], (4, 1), None),
        ([RULE, "! ", RULE], (2, 1), None),
        ([RULE, " Do you want to proceed?", f" {CLAUDE}1. Yes"], (1, 2), None),
        (["  Would you like to run it?", f"{CODEX}1. Yes, proceed (y)"], (100, 29), None),
        ([RULE, CODEX, RULE, "  A menu"], (2, 3), None),
        (["$ "], (2, 0), None),
        ([], (0, 0), None),
    ],
)
def test_only_a_known_box_around_the_cursor_is_a_prompt(lines, cursor, box):
    assert prompt_box("\n".join(lines), *cursor) == box


@pytest.mark.parametrize(
    ("shown", "holds"),
    [
        ("Run the\ntests", True),
        ("[Pasted text #1 +30 lines]", True),
        ("half Run the tests", False),
        ("half[Pasted Content 1200 chars]", False),
        ("", False),
    ],
)
def test_a_box_holds_a_paste_only_if_it_holds_nothing_else(shown, holds):
    assert PromptBox(shown, False).holds("Run the tests") is holds
