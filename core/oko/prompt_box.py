"""Reading an agent's prompt box from its screen. What is not recognised is no prompt box."""

import re
from dataclasses import dataclass
from itertools import zip_longest

_ESCAPE = re.compile(r"\x1b\[([\d;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
_RULE = re.compile(r"─{8}")
_PROMPT = re.compile(r"[❯›](\s|$)(?!\d+\. )")  # noqa: RUF001
_WORKING = re.compile(r"esc to interrupt|^[✢✳✶✻✽·*] [\w-]+…")
_FOLDED_PASTE = re.compile(r"\[Pasted[^\]]*\]")
_STATUS_LINES = 5
_MARGIN = 2


@dataclass(frozen=True)
class PromptBox:
    text: str
    """What is typed in it, without the dim hint of an empty one."""
    is_working: bool

    def holds(self, pasted: str) -> bool:
        """Whether it shows that paste and nothing else. Of a long one, only the end shows."""
        shown, whole = "".join(self.text.split()), "".join(pasted.split())
        return bool(shown) and (whole.endswith(shown) or bool(_FOLDED_PASTE.fullmatch(shown)))


def prompt_box(screen: str, column: int, row: int) -> PromptBox | None:
    """Finds Claude Code's or Codex's box around the cursor, in what `capture-pane -e` printed."""
    shown, typed = _lines(screen)
    rules = [number for number, line in enumerate(shown) if _RULE.match(line)]
    top = max((number + 1 for number in rules if number < row), default=None)
    end = min((number for number in rules if number > row), default=None)
    if top is None or end is None or not _PROMPT.match(shown[top]):
        return None
    text = "\n".join(line[_MARGIN:] for line in typed[top:end]).strip()
    is_at_start = (column, row) == (_MARGIN, top)
    if is_at_start and len(text) == 1 < len(shown[top][_MARGIN:].strip()):
        text = ""  # a cursor drawn on a hint's first letter
    if not (text or is_at_start):
        return None
    status = (*shown[max(top - _STATUS_LINES, 0) : top], *shown[end:])
    return PromptBox(text, any(map(_WORKING.search, status)))


def _lines(screen: str) -> tuple[list[str], list[str]]:
    """Returns the lines without their styles, and again with dim text blanked."""
    shown, typed, is_dim = "", "", False
    pieces = _ESCAPE.split(screen)
    for text, style in zip_longest(pieces[::2], pieces[1::2]):
        shown += text
        typed += re.sub(r".", " ", text) if is_dim else text
        if style is not None:
            is_dim = _is_dim_after(style, was_dim=is_dim)
    return shown.split("\n"), typed.split("\n")


def _is_dim_after(style: str, *, was_dim: bool) -> bool:
    # A colour's own numbers are not attributes.
    for code in re.sub(r"\b[345]8;(5;\d+|2;\d+;\d+;\d+)", "39", style).split(";"):
        was_dim = code == "2" or (was_dim and code not in ("", "0", "22"))
    return was_dim
