"""`python -m oko.model.embedded.keeper FOLDER COMMAND...`: runs a server until nobody needs it.

Whoever is using the server holds a shared lock, which the kernel frees even after `kill -9`.
"""

import fcntl
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

USERS_LOCK = "users.lock"
RECORD = "server.json"
_IDLE_SECONDS = 10


def run_until_idle(folder: Path, command: list[str]) -> None:
    """Runs the server, and ends it once nobody has used it for `_IDLE_SECONDS`."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (folder / USERS_LOCK).open("ab") as users:
        server = subprocess.Popen(command)
        last_use, idle_since = 0, time.monotonic()
        try:
            while server.poll() is None:
                time.sleep(0.5)
                with suppress(BlockingIOError):
                    # Held to the end if the server is to go, so that a newcomer waits for that.
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    # Each user touches the file as it leaves. The wall clock can be set.
                    if (touched := (folder / USERS_LOCK).stat().st_mtime_ns) != last_use:
                        last_use, idle_since = touched, time.monotonic()
                    if time.monotonic() - idle_since > _IDLE_SECONDS:
                        # This process outlives its lock, and must not be taken for a server.
                        (folder / RECORD).unlink(missing_ok=True)
                        return
                    fcntl.flock(users, fcntl.LOCK_UN)
        finally:
            server.kill()  # it keeps nothing, and would first finish any reply
            server.wait()


if __name__ == "__main__":
    run_until_idle(Path(sys.argv[1]), sys.argv[2:])
