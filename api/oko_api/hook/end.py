"""Judging a session once it has ended. One process works through all that have."""

import fcntl
import signal
from pathlib import Path

from oko.refusals import Refusal
from oko.session_marks import ENDED, mark, marked, take
from oko_api.hook import detached
from oko_api.hook.event import HookEvent, Reply
from oko_api.hook.faults import noting_faults, oko_home

_SESSION_SECONDS = 3600


def answer(event: HookEvent, _reply: Reply) -> None:
    if event.home.is_dir():
        mark(event.home, ENDED, event.session)
        detached.start(__name__)


def _judge_ended(home: Path) -> None:
    # A session can end between the last look and the release of the lock.
    while any((home / "marks" / ENDED).glob("*:*")):
        with (home / "marks" / "ended.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            for session in marked(home, ENDED):
                take(home, ENDED, session)
                with noting_faults(f"judging {session}"):
                    _judge(session)


def _judge(session: str) -> None:
    from oko.model.declaration import chosen_service
    from oko.settings import Settings

    if chosen_service(settings := Settings.read()) is None:
        return
    from oko_api.operations.fleet.run import judge_unattended

    signal.alarm(_SESSION_SECONDS)
    try:
        judge_unattended(settings, session)
    except KeyboardInterrupt:
        raise Refusal("it took over an hour, or was stopped; `oko run` does the rest") from None
    finally:
        signal.alarm(0)


if __name__ == "__main__":
    # Either one cancels the pass, as Ctrl-C does.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _judge_ended(oko_home())
