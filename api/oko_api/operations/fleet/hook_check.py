"""Whether `oko hook` works. It hides its failures from the agent, so they are told here."""

import json
import subprocess
import sys
import time
from contextlib import suppress

from oko.guards.in_force import UNREADABLE, read_in_force
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted, one_line
from oko_api.hook.faults import FILE

_SECONDS = 10
_RECENT_SECONDS = 24 * 3600
_HOOK = "from oko_api.cli.main import main; main()"
_CALL = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": ""}}


def try_hook(settings: Settings) -> str:
    guards = read_in_force(settings.home)
    try:
        ran = subprocess.run(
            [sys.executable, "-P", "-c", _HOOK, "hook"],
            input=json.dumps(_CALL | {"cwd": "/"}),
            env=settings.environment,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"it gave no answer in {_SECONDS} s; check the machine's load") from None
    if ran.returncode or "oko hook failed" in ran.stderr:
        cause = one_line(ran.stderr[-300:], 300)
        raise Refusal(f"it fails, so no guard applies: {cause}; install Oko again")
    return f"it answers, with {counted(len(guards), 'guard')} besides the built-in one"


def forget_unread_guards(settings: Settings) -> bool:
    """Removes the last failure if it was to read the guards. Call it once they can be read."""
    path = settings.home / FILE
    with suppress(FileNotFoundError):
        if UNREADABLE in path.read_text("utf-8", "replace"):
            path.unlink()
            return True
    return False


def recent_fault(settings: Settings) -> str | None:
    path = settings.home / FILE
    with suppress(FileNotFoundError):
        if time.time() - path.stat().st_mtime < _RECENT_SECONDS:
            cause = one_line(path.read_text("utf-8", "replace"), 500)
            return f"it let an agent go on after failing at {cause}; once mended, remove {path}"
    return None
