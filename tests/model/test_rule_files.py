"""Oko's block in an instruction file, and the verdict on a rule's effect."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oko.effects import Rate, verdict
from oko.refusals import Refusal
from oko.rule_files import RuleFile, checked_rule, files_of, replace_all, typed_rule
from oko.settings import Settings
from oko.user_files import user_files

TEXTS = st.lists(st.sampled_from(["\n", "\r\n", "\r", "\ufeff", "# A", " ", "\u2028", "- b"])).map(
    "".join
)


@given(TEXTS)
def test_rules_leave_every_other_byte_and_can_be_taken_out_again(text):
    changed = RuleFile(Path("A"), text, True).with_rule("One", "a").with_rule("Two", "b")

    assert changed.text.startswith(text)
    assert "One" not in changed.without_rule("a").text
    assert changed.without_rule("a").without_rule("b").text == text


def test_a_rule_joins_a_block_that_has_been_moved(tmp_path):
    block = RuleFile(tmp_path, "", False).with_rule("One", "a").text
    changed = RuleFile(tmp_path, f"Top\n{block}Bottom", True).with_rule("Two", "b")

    assert changed.text.endswith("- Two <!-- oko:b -->\n<!-- oko:lessons:end -->\nBottom")
    with pytest.raises(Refusal, match="once each"):
        RuleFile(tmp_path, block * 2, True).with_rule("Two", "b")


def test_a_rule_that_was_wrapped_is_taken_out_whole_and_alone(tmp_path):
    one = RuleFile(tmp_path, "Top\n", True).with_rule("One", "a")
    wrapped = one.with_rule("Two and three", "b").text.replace(" and ", "\n  and\n  ")

    assert RuleFile(tmp_path, wrapped, True).without_rule("b", "Two and three").text == one.text


@pytest.mark.parametrize(
    ("before", "item", "after", "wording"),
    [
        ("- Mine\n  - First\n", "  - Ask first. @\n", "  - Last\n", "Ask first."),
        ("- Mine\r\n", "\t* Ask me. @ \r\n", "", "Ask me."),
        ("1. Mine\n", "2. Ask first. @\n", "   - My child\n", "Ask first."),
        ("- Mine\n  and more\n", "  Ask first. @\n", "", "Ask first."),
        ("- Mine\n", "  - Ask\n    first.\n    @\n", "Mine\n", "Ask first."),
        ("\ufeff", "- Ask first. @", "", "Ask first."),
        ("- Mine\n  Ask me. @\n", "", "", None),
        ("- Ask first. @ And mine.\n", "", "", None),
        ("My paragraph.\n@\n", "", "", None),
    ],
)
def test_only_the_rule_is_taken_out_wherever_it_was_moved(before, item, after, wording):
    text, left = (t.replace("@", "<!-- oko:a -->") for t in (before + item + after, before + after))
    file = RuleFile(Path("A"), text, True)

    assert file.without_rule("a", "Ask first.").text == left
    assert file.wording("a", "Ask first.") == wording


@pytest.mark.parametrize(
    "words", ["My own note about prod. Ask first.", "Ask first, and mind prod", "Ask me. My note."]
)
def test_an_item_that_also_holds_the_users_words_stays(words):
    file = RuleFile(Path("A"), f"- {words} <!-- oko:a -->\n", True)

    assert file.without_rule("a", "Ask first.") == file


def test_several_files_are_all_written_or_all_put_back(tmp_path):
    (tmp_path / "old").write_text("Top")
    (tmp_path / "locked").touch(0o400)
    files = [RuleFile.read(tmp_path / name) for name in ("new", "old", "locked")]

    with pytest.raises(Refusal, match="read-only"):
        replace_all([(file, file.with_rule("One", "a")) for file in files])

    assert [RuleFile.read(file.path) for file in files] == files


def test_each_agent_that_the_user_has_gets_the_file_that_it_reads(tmp_path):
    settings = Settings.read({"HOME": str(tmp_path), "CODEX_HOME": str(tmp_path / "moved")})
    with pytest.raises(Refusal, match="no agent has a folder"):
        user_files(settings)
    for folder in (".claude", ".codex", "moved", ".gemini", ".config/opencode"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / ".claude/CLAUDE.md").write_text("Mine")
    (tmp_path / ".gemini/GEMINI.md").symlink_to("../.claude/CLAUDE.md")
    (tmp_path / "moved/AGENTS.override.md").write_text("Mine")

    assert [str(file.path.relative_to(tmp_path)) for file in user_files(settings)] == [
        ".claude/CLAUDE.md",
        "moved/AGENTS.override.md",
    ]


@pytest.mark.parametrize("rule", ["Read @~/notes.md", "@a", "See **@../x**", "`a` @/etc/x `b`"])
def test_a_rule_cannot_import_a_file(rule):
    with pytest.raises(Refusal, match="backticks"):
        checked_rule(rule)


@pytest.mark.parametrize(
    "rule", ["Pin `@types/node`.", "Mail me@example.com @ 9", "Use postgres://app:app@localhost/t"]
)
def test_the_users_own_words_stay_as_typed(rule):
    assert typed_rule(rule) == rule


def test_links_and_modes_are_kept_and_a_link_out_of_the_checkout_is_refused(tmp_path):
    (checkout := tmp_path / "shop").mkdir()
    (agents := checkout / "AGENTS.md").write_text("Top\n")
    agents.chmod(0o640)
    (checkout / "CLAUDE.md").symlink_to("AGENTS.md")

    file = files_of(checkout, {"claude"})[0]
    file.replace_with(file.with_rule("One", "a"))

    assert (file.path.name, file.path.is_symlink()) == ("CLAUDE.md", True)
    assert ("- One" in agents.read_text(), agents.stat().st_mode & 0o777) == (True, 0o640)
    with pytest.raises(Refusal, match="changed just now"):
        file.replace_with(file.with_rule("Two", "b"))
    agents.rename(tmp_path / "private")
    agents.symlink_to(tmp_path / "private")
    with pytest.raises(Refusal, match="outside its checkout"):
        files_of(checkout, {"claude"})


def test_a_file_in_another_encoding_is_refused(tmp_path):
    (path := tmp_path / "AGENTS.md").write_text("Top", "utf-16")
    with pytest.raises(Refusal, match="not UTF-8"):
        RuleFile.read(path)


@pytest.mark.parametrize("rule", ["", "x" * 301, "a --> b", "a\x1b[2J", "a\u200bb\U000e0041"])
def test_a_rule_cannot_leave_its_line_or_hide_anything(rule):
    with pytest.raises(Refusal):
        checked_rule(rule)


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ((3, 6), (0, 10), "too early to tell"),
        ((3, 300), (0, 100), "too early to tell"),
        ((0, 0), (0, 100), "too early to tell"),
        ((20, 400), (1, 400), "fewer"),
        ((20, 400), (18, 400), "no clear change"),
        ((4, 400), (20, 400), "more"),
    ],
)
def test_a_change_is_named_only_when_the_counts_show_it(before, after, said):
    assert verdict(Rate.of(*before), Rate.of(*after)) == said
