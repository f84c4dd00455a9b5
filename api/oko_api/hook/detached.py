"""Starting work that may outlast the hook, which an agent's program waits for and then kills."""

import subprocess
import sys


def start(
    module: str, *arguments: str, stdout: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    # Without -P, a file in the agent's folder could stand in for one of Oko's modules.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
