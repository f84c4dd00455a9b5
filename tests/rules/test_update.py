"""A title in the update reads as it was written, and is never markup."""

import pytest
from markdown_it import MarkdownIt

from oko_api.update import _escaped


@pytest.mark.parametrize("title", ["Merge PR #7!", "Correct RELEASE_NOTES.md"])
def test_an_ordinary_title_has_no_escape(title):
    assert _escaped(title) == title


@pytest.mark.parametrize(
    "title",
    ["# Big", "#", "_a_ __b__ x_y_ _z_w", "![a](b) <i>", "1. x", "- x", "**a** `b` ~~c~~ &amp;"],
)
def test_markup_stays_text(title):
    *_, inline, _, _, _ = MarkdownIt("gfm-like", {"linkify": False}).parse(f"- {_escaped(title)}")

    assert [(each.type, each.content) for each in inline.children] == [("text", title)]
