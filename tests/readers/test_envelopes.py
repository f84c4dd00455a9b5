"""Telling typed words from a harness's by their form, in any runtime."""

import pytest

from support.transcripts import Claude, Droid, Kimi, Pi, operator_texts

each_runtime = pytest.mark.parametrize("writer", [Claude, Pi, Droid, Kimi])


@each_runtime
@pytest.mark.parametrize(
    "sent",
    [
        '<never-seen id="1">\nThe build ended.\n</never-seen>',
        "<timer_fired/>\n<next_step>Look at <b>this</b></next_step>",
        '<relay from="planner">Start on the cart.</relay>',
        "<tick>09:00</tick>",
        "<<autonomous-loop>>",
        "[Cross-session idle notice] planner is idle",
    ],
)
def test_a_message_that_is_all_envelope_is_the_harnesss(read, writer, sent):
    assert [(e.sender, e.text) for e in read(writer().user(sent)).events()] == [("harness", sent)]


@each_runtime
@pytest.mark.parametrize(
    "words",
    [
        "<price-tag>5</price-tag> shows no currency",
        "Fix this:\n<price-tag>5</price-tag>",
        "<price-tag>5</price-tag> should be <price-tag>6</price-tag>",
        "<price-tag> is never closed",
        "<table><tr><td>5</td></tr></table>",
        "<task>Sort the list</task>\n<output_format>A diff</output_format>",
        "Another Claude session sent a message: what does that mean?",
        "What is <pasted_content> for?",
    ],
)
def test_a_persons_markup_stays_typed(read, writer, words):
    assert operator_texts(read(writer().user(words))) == [words]


@each_runtime
@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ('\n<pasted_content id="7e">\n<a-b>x</a-b>\n</pasted_content id="7e">\n', "<a-b>x</a-b>"),
        ('See\n<pasted_content id="7e">\nE42\n</pasted_content>\nWhy?', "See\nE42\nWhy?"),
        ("<uploaded_files>\n<file>a.csv</file>\n</uploaded_files>\n\nSum it", "Sum it"),
        ("<open_tabs>a.py</open_tabs>\n<user_query>\nRename it\n</user_query>", "Rename it"),
        ("The user sent a new message while you were working:\nSlower", "Slower"),
    ],
)
def test_the_apps_wrapper_is_dropped(read, writer, sent, words):
    assert operator_texts(read(writer().user(sent))) == [words]


def test_a_hooks_feedback_is_typed_only_if_a_field_says_so(read):
    sent = "Stop hook feedback:\nThe tests fail"

    assert operator_texts(read(Claude().user(sent).user(sent, promptSource="typed"))) == [sent]
