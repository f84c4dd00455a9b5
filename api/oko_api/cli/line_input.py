"""Reading a line that Escape can cancel, which the terminal's own line editing cannot do."""

import codecs
import os
import select
import sys
import termios
import tty
import unicodedata
from collections.abc import Iterator

import click

_ESCAPE, _END_OF_INPUT, _CLEAR = "\x1b", "\x04", "\x15"
_ERASE = ("\x7f", "\b")
# An arrow key sends an Escape too, with more straight after it.
_SEQUENCE_SECONDS = 0.05


def read_line(prompt: str) -> str | None:
    """Returns what was typed before Enter, or None for Escape or the end of input."""
    terminal = sys.stdin.fileno()
    before = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal, termios.TCSANOW)
        click.echo(prompt, nl=False)
        return _edited(_keys(terminal))
    finally:
        termios.tcsetattr(terminal, termios.TCSANOW, before)
        click.echo()


def _edited(keys: Iterator[str]) -> str | None:
    line = ""
    for key in keys:
        if key in ("\r", "\n"):
            return line
        if key in (_ESCAPE, _END_OF_INPUT):
            break
        if key == _CLEAR or key in _ERASE:
            kept = "" if key == _CLEAR else line[:-1]
            click.echo("\b \b" * sum(map(_columns, line[len(kept) :])), nl=False)
            line = kept
        elif key.isprintable() or key.isspace():
            line += (typed := key if key.isprintable() else " ")
            click.echo(typed, nl=False)
    return None


def _keys(terminal: int) -> Iterator[str]:
    """Yields each character, and nothing for a key that sends an escape sequence."""
    decoder = codecs.getincrementaldecoder(sys.stdin.encoding or "utf-8")("replace")

    def following() -> bytes:
        is_there = select.select([terminal], [], [], _SEQUENCE_SECONDS)[0]
        return os.read(terminal, 1) if is_there else b""

    while byte := os.read(terminal, 1):
        if byte != b"\x1b" or (second := following()) in (b"", b"\x1b"):
            yield from decoder.decode(byte)
        elif second in (b"[", b"O"):
            while b" " <= following() < b"@":  # its parameters, up to its final letter
                pass


def _columns(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
