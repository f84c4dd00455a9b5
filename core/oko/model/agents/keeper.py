"""`python keeper.py FOLDER DESCRIPTOR COMMAND...`: runs a program that leaves nothing behind.

The program reads the descriptor. It is ended, with all that it started, once the keeper's own
standard input closes, which the kernel does even when the caller is killed. The folder goes too.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
# Lets a program finish writing its own files, such as a renewed sign-in.
_GRACE_SECONDS = 1


def keep(descriptor: int, command: list[str]) -> int:
    """Runs the program, and returns its exit status as a shell would."""
    if sys.platform == "linux":  # orphans that left the program's group then become ours
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    over = threading.Event()
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, lambda *_: sys.exit(1))
    try:
        program = subprocess.Popen(command, stdin=descriptor, start_new_session=True)
    except OSError as error:
        print(f"it could not be started: {error.strerror}", file=sys.stderr)
        return 126

    def await_program() -> None:
        program.wait()
        over.set()

    def await_caller() -> None:
        os.read(0, 1)
        over.set()

    try:
        for waiter in (await_program, await_caller):
            threading.Thread(target=waiter, daemon=True).start()
        over.wait()
    finally:
        _end(program)
    status = program.wait()
    return status if status >= 0 else 128 - status


def _end(program: subprocess.Popen[bytes]) -> None:
    started = psutil.Process().children(recursive=True)
    with suppress(OSError, subprocess.TimeoutExpired):
        os.killpg(program.pid, signal.SIGTERM)
        program.wait(_GRACE_SECONDS)
    with suppress(OSError):
        os.killpg(program.pid, signal.SIGKILL)
    for process in {*started, *psutil.Process().children(recursive=True)}:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    try:
        sys.exit(keep(int(sys.argv[2]), sys.argv[3:]))
    finally:
        shutil.rmtree(sys.argv[1], ignore_errors=True)
