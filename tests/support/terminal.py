"""A private tmux server, whose panes run a stand-in for an agent."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.command import wait_for

# As an agent's prompt does, it takes a bracketed paste whole, and submits on Enter.
# Ctrl-A opens a dialog, Ctrl-B sets it to work, and after Ctrl-D a paste opens a dialog.
_PROMPT = r"""
import json, os, sys, tty
tty.setraw(0)

def draw(heard):
    text = heard.decode(errors="ignore").replace("\x1b[200~", "").replace("\x1b[201~", "")
    shown = "[Pasted text]" if "\n" in text or len(text) > 60 else text
    rule, status = "─" * 20, ""
    if text.startswith("\x01") or (text.startswith("\x04") and text[1:]):
        shown = "1. Yes"
    elif text in ("\x02", "\x04"):
        shown, status = "", "esc to interrupt" * (text == "\x02")
    box = f"{rule}\r\n\r\n{rule}\r\n{status}\x1b[2H\u276f {shown}"
    os.write(1, f"\x1b[?2004h\x1b[2J\x1b[H{box}".encode())

draw(heard := b"")
log = open(sys.argv[1], "w", buffering=1)
while heard := heard + os.read(0, 65536):
    if heard == b"\x1b" or heard.endswith(b"\r"):
        text = heard.decode().removeprefix("\x1b[200~").removesuffix(" \x1b[201~\r")
        print(json.dumps(text), file=log)
        heard = b""
    draw(heard := b"" if heard.endswith(b"\x15") else heard)
"""


class Terminal:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())  # a socket's path must be short
        self.socket, self._logs = self.folder / "tmux", {}

    def tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments]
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

    def screen(self, pane):
        return self.tmux("capture-pane", "-p", "-t", pane)

    def heard(self, pane, count=0):
        """What the agent was given, once that is at least `count` things."""
        log = self._logs[pane]
        wait_for(lambda: log.read_text().count("\n") >= count)
        return [json.loads(line) for line in log.read_text().splitlines()]

    def close(self):
        self.tmux("kill-server", check=False)
        shutil.rmtree(self.folder)
