"""The brief at a session's start. Another process reads it, so that the wait has a limit."""

import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from oko.refusals import Refusal
from oko_api.hook import detached
from oko_api.hook.event import HookEvent, Reply
from oko_api.hook.faults import noting_faults

# About 5 kB. Each program cuts a hook's text at about 10.
_TOKENS = 1500
_WAIT_SECONDS = 12
_READER_SECONDS = 300


def answer(event: HookEvent, reply: Reply) -> None:
    if not event.home.is_dir():  # Oko has never run, and this is no time to install its services
        return
    reader = detached.start(__name__, event.directory, stdout=subprocess.PIPE)
    try:
        text = reader.communicate(timeout=_WAIT_SECONDS)[0].decode()
    except subprocess.TimeoutExpired:
        # It is left to finish, since it may be starting Postgres.
        raise Refusal(f"the brief took over {_WAIT_SECONDS} s, and was left out") from None
    if reader.returncode:
        raise Refusal(f"the brief's process ended with status {reader.returncode}")
    if text:
        reply.context.append(text)


def _print_brief(directory: str) -> None:
    from oko.settings import Settings
    from oko_api.operations.reports.brief import brief_for_checkout

    text = brief_for_checkout(Settings.read(), Path(directory), _TOKENS).text
    with suppress(BrokenPipeError):
        sys.stdout.buffer.write(text.encode())


if __name__ == "__main__":
    signal.alarm(_READER_SECONDS)
    with noting_faults("SessionStart"):
        _print_brief(sys.argv[1])
