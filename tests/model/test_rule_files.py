"""Oko's block in an instruction file, and the verdict on a rule's effect."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oko.effects import Rate, verdict
from oko.refusals import Refusal
from oko.rule_files import RuleFile, checked_rule, files_of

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

    assert RuleFile(tmp_path, wrapped, True).without_rule("b").text == one.text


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
