"""A private tmux server, whose panes run a stand-in for an agent."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.command import wait_for

# As an agent's prompt does, it takes a bracketed paste whole, and submits on Enter.
_PROMPT = r"""
import json, os, sys, tty
tty.setraw(0)
os.write(1, b"\x1b[?2004h")
heard, log = b"", open(sys.argv[1], "w", buffering=1)
while heard := heard + os.read(0, 65536):
    if heard == b"\x1b" or heard.endswith(b"\x1b[201~\r"):
        text = heard.decode().removeprefix("\x1b[200~").removesuffix("\x1b[201~\r")
        print(json.dumps(text), file=log)
        heard = b""
"""


class Terminal:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())  # a socket's path must be short
        self.socket, self._logs = self.folder / "tmux", {}

    def tmux(self, *arguments, check=True):
        command = ["tmux", "-f", "/dev/null", "-S", self.socket, *arguments]
        return subprocess.run(command, check=check, capture_output=True, text=True).stdout.strip()

    def pane(self, directory, *command):
        flags = ("-d", "-P", "-F", "#{pane_id}", "-c", directory)
        return self.tmux("new-session", *flags, *command)

    def agent(self, directory):
        log = self.folder / f"{len(self._logs)}.jsonl"
        pane = self.pane(directory, sys.executable, "-c", _PROMPT, log)
        self._logs[pane] = log
        wait_for(log.exists)
        return pane

    def heard(self, pane, count=0):
        """What the agent was given, once that is at least `count` things."""
        log = self._logs[pane]
        wait_for(lambda: log.read_text().count("\n") >= count)
        return [json.loads(line) for line in log.read_text().splitlines()]

    def close(self):
        self.tmux("kill-server", check=False)
        shutil.rmtree(self.folder)
