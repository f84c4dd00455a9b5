"""Making transcript and model text safe to store and to show."""

import re

CUT_MARKER = re.compile(r"\[cut: \d+ characters\]")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Bidirectional overrides are included: they can make a quote read as something else.
_TERMINAL_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def storable(text: str) -> str:
    """Replaces what Postgres cannot hold, one character for one, so offsets still stand."""
    if "\x00" not in text and (text.isascii() or _encodes(text)):
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def _encodes(text: str) -> bool:
    """Whether the text has no lone surrogate. Encoding is far faster than searching."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def printable(text: str) -> str:
    return _TERMINAL_CONTROL.sub("\ufffd", storable(text).replace("\r\n", "\n"))


def cut(text: str, limit: int, already_cut: int = 0) -> str:
    """Keeps the start and the end, where a command and its outcome are, and marks the gap."""
    if len(text) <= limit and not already_cut:
        return text
    kept = min(limit, len(text))
    head = kept * 2 // 3
    missing = len(text) - kept + already_cut
    return f"{text[:head]}\n[cut: {missing} characters]\n{text[len(text) - (kept - head) :]}"


def one_line(text: str, limit: int) -> str:
    line = " ".join(text[: limit * 20].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def duration(seconds: float | None) -> str | None:
    """Formats a duration in the largest unit that it has two of."""
    if seconds is None:
        return None
    units = ((86_400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next(
        (each for each in units if seconds >= 2 * each[0] or seconds == each[0]), (1, "second")
    )
    return counted(int(seconds // size), unit)
