"""Telling the operator something: on the desktop, or through a command of theirs."""

import html
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from oko.refusals import Refusal
from oko.text import one_line

_WAIT_SECONDS = 10
_APPLESCRIPT = (
    "on run words_given\n"
    "display notification (item 2 of words_given) with title (item 1 of words_given)\n"
    "end run"
)


@dataclass(frozen=True)
class Item:
    kind: str
    id: str
    product: str | None
    title: str


@dataclass(frozen=True)
class Notification:
    title: str
    text: str
    needs: list[Item] = field(default_factory=list)


def notify(said: Notification, command: str | None, environment: Mapping[str, str]) -> None:
    """Runs the command, or else the desktop's program. No shell ever reads the text as code."""
    arguments = ["/bin/sh", "-c", command] if command else _desktop(said, environment)
    name = "your command" if command else arguments[0]
    given = {**environment, "OKO_NOTIFY_TITLE": said.title, "OKO_NOTIFY_TEXT": said.text}
    # A file, since a child that the command leaves running would hold a pipe open.
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            arguments,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=errors,
            env=given,
            start_new_session=True,
        )
        try:
            process.communicate(json.dumps(asdict(said)).encode() + b"\n", _WAIT_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            raise Refusal(f"{name} took over {_WAIT_SECONDS} s to notify, and was ended") from None
        if process.returncode:
            errors.seek(0)
            why = one_line(errors.read(2000).decode(errors="replace"), 200)
            raise Refusal(f"{name} ended with status {process.returncode}{why and f': {why}'}")


def _desktop(said: Notification, environment: Mapping[str, str]) -> list[str]:
    name = "osascript" if sys.platform == "darwin" else "notify-send"
    if not (program := shutil.which(name, path=environment.get("PATH"))):
        raise Refusal(f"{name} is not installed; install it, or give --command")
    if name == "osascript":
        return [program, "-e", _APPLESCRIPT, said.title, said.text]
    # notify-send reads backslashes in the body as escapes, and the desktop reads it as markup.
    body = html.escape(said.text, quote=False).replace("\\", "\\\\")
    return [program, "--app-name=Oko", "--", said.title, body]
