"""What is printed fits the terminal, and a pipe gets it unbroken."""

import sys

import pytest

from oko_api.cli import output

HEADINGS = ("id", "state", "text")
ROW = ("task-1234567", "probably done", "make the export of orders work again")
LINE = "  ".join(ROW)


@pytest.fixture
def printed(capsys, monkeypatch):
    def lines(width, write, *, is_terminal=True):
        monkeypatch.setenv("COLUMNS", str(width))
        for stream in (sys.stdout, sys.stderr):
            monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
        write()
        return "".join(capsys.readouterr()).replace("\x1b[0m", "").splitlines()

    return lines


@pytest.mark.parametrize(
    ("width", "whole", "lines"),
    [
        (65, True, [LINE]),
        (60, False, ["task-1234567  probably done  make the export of orders work…"]),
        (60, True, ["task-1234567  probably done", "  make the export of orders work again"]),
        (40, False, ["task-1234567  probably done", "  make the export of orders work again"]),
        (
            24,
            True,
            [
                "task-1234567",
                "  probably done",
                "    make the export of",
                "      orders work again",
            ],
        ),
    ],
)
def test_columns_with_no_room_go_beneath(printed, width, whole, lines):
    def write():
        output.table(HEADINGS, [ROW], "", whole=whole)

    assert printed(width, write)[-len(lines) :] == lines
    assert printed(width, write, is_terminal=False)[1:] == [LINE]


@pytest.mark.parametrize("write", [output.say, output.note])
def test_text_breaks_between_words_only_on_a_terminal(printed, write):
    assert printed(20, lambda: write(ROW[2])) == ["make the export of", "orders work again"]
    assert printed(20, lambda: write(ROW[2]), is_terminal=False) == [ROW[2]]


@pytest.mark.parametrize(
    "command", ["  oko tasks show task-1234567", "cd '/my work' && codex resume 1"]
)
def test_a_command_is_never_broken(printed, command):
    assert printed(20, lambda: output.say(command)) == [command]


def test_a_match_stays_bold_across_a_break(printed):
    pieces = [("run a ", False), ("git gc", True), (" now", False)]
    assert printed(10, lambda: output.say_marked(pieces)) == ["run a \x1b[1mgit", "\x1b[1mgc now"]
