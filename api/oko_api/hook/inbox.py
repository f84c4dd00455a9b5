"""Delivering a session's inbox. Postgres is asked only when a send has left its mark.

Another process asks it, so that the wait has a limit.
"""

import json
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from oko.refusals import Refusal
from oko.session_marks import INBOX, INBOX_FAILED, mark, seconds_since, take
from oko_api.hook import detached
from oko_api.hook.event import HookEvent, Reply
from oko_api.hook.faults import noting_faults

_LOAD_SECONDS = 6
_STORE_SECONDS = 2
_BACK_OFF_SECONDS = 60
_READER_SECONDS = 300


def answer(event: HookEvent, reply: Reply) -> None:
    home, session = event.home, event.session
    # The session never sees a subagent's context, and Codex's reader would not see this one.
    is_unseen = event.name == "PreToolUse" and (event.runtime == "codex" or reply.decision)
    if is_unseen or event.fields.get("agent_id") or seconds_since(home, INBOX, session) is None:
        return
    failed = seconds_since(home, INBOX_FAILED, session)
    if failed is not None and abs(failed) < _BACK_OFF_SECONDS:
        return
    printed = _read(session)
    if not printed.endswith(b"\n"):
        mark(home, INBOX_FAILED, session)
        raise Refusal(
            f"Postgres gave no inbox within {_STORE_SECONDS} s; "
            f"its messages are kept, and tried again after {_BACK_OFF_SECONDS} s"
        )
    reply.context += json.loads(printed)
    take(home, INBOX_FAILED, session)


def _read(session: str) -> bytes:
    """A late reader is left to finish, since it may be starting Postgres."""
    reader = detached.start(__name__, session, stdout=subprocess.PIPE)
    assert reader.stdout
    with reader.stdout as pipe:
        if not select.select([pipe], [], [], _LOAD_SECONDS)[0]:
            return b""
        os.read(pipe.fileno(), 1)
        try:
            return reader.communicate(timeout=_STORE_SECONDS)[0]
        except subprocess.TimeoutExpired as late:
            return late.output or b""


def _print_inbox(session: str) -> None:
    from oko.sends import inbox_heading
    from oko.settings import Settings
    from oko_api.operations.supervision.sending import read_inbox, taking_inbox

    settings = Settings.read()
    os.write(sys.stdout.fileno(), b" ")  # loaded, so the wait for Postgres begins
    # If the hook has stopped listening, the write fails and the messages stay unread.
    with taking_inbox(settings, session) as posts:
        texts = [f"{inbox_heading(post.id, post.sender)}\n{post.text}" for post in posts]
        sys.stdout.write(json.dumps(texts) + "\n")
        sys.stdout.flush()
    take(settings.home, INBOX, session)
    if read_inbox(settings, session, peek=True, is_key=True):  # one came during the read
        mark(settings.home, INBOX, session)


if __name__ == "__main__":
    signal.alarm(_READER_SECONDS)
    with noting_faults("reading an inbox"), suppress(BrokenPipeError):
        _print_inbox(sys.argv[1])
