"""Going back to an agent's session: the command that reopens it, and the branch that it was on."""

import json
import re
import shlex
from contextlib import suppress
from itertools import islice
from pathlib import Path

from oko.fields import fields_of
from oko.git import Checkout
from oko.refusals import Refusal

# Only what the vendor documents for an interactive session with a given id.
_COMMANDS = {
    "claude": "claude --resume {}",
    "codex": "codex resume {}",
    "copilot": "copilot --resume={}",
    "gemini": "gemini --resume {}",
    "opencode": "opencode --session {}",
    "pi": "pi --session {}",
}
# Anything else could be taken for a flag or a path, and a shell leaves these characters alone.
_SESSION_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


def resume_command(runtime: str, session_id: str, folder: str | None) -> str | None:
    """Returns a line for a POSIX shell, which first enters the folder if that can be typed."""
    if runtime not in _COMMANDS or not _SESSION_ID.fullmatch(session_id):
        return None
    command = _COMMANDS[runtime].format(session_id)
    if folder and folder.startswith("/") and folder.isprintable():
        return f"cd {shlex.quote(folder)} && {command}"
    return command


def recorded_branch(runtime: str, transcript: Path, line: int) -> str | None:
    """Returns the branch that Claude Code noted on that line, or Codex when the session began."""
    branch = None
    with suppress(OSError, ValueError, RecursionError):
        if runtime == "claude":
            branch = fields_of(_record_at(transcript, line)).get("gitBranch")
        elif runtime == "codex":
            header = fields_of(fields_of(_record_at(transcript, 1)).get("payload"))
            branch = fields_of(header.get("git")).get("branch")
    return branch if isinstance(branch, str) and branch not in ("", "HEAD") else None


def current_branch(folder: Path) -> str | None:
    with suppress(Refusal):
        named = Checkout(folder).git("symbolic-ref", "--quiet", "--short", "HEAD", none_is=1)
        return named.strip() or None
    return None


def _record_at(transcript: Path, line: int) -> object:
    if not transcript.is_file():
        return None
    with transcript.open("rb") as lines:
        return json.loads(next(islice(lines, line - 1, None), b"null"))
