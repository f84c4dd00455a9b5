"""An executor's tmux pane. Nothing is typed before the pane is known to be the recorded one."""

import subprocess
import time
import uuid
from dataclasses import dataclass, replace

import psutil

from oko.executors import Role
from oko.processes import Process
from oko.refusals import Refusal
from oko.text import one_line

_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu"}
_FIELDS = "#{pane_id} #{pane_pid} #{pane_dead} #{session_name}:#{window_index}.#{pane_index}"
# An Enter that comes straight after a paste is taken as part of it.
_PASTE_SECONDS = 0.2


@dataclass(frozen=True)
class Pane:
    socket: str | None
    id: str
    pid: int

    def type(self, text: str) -> None:
        """Through a buffer, since tmux would read an argument as keys, flags or commands."""
        buffer = f"oko-{uuid.uuid4().hex}"
        _tmux(self.socket, "copy-mode", "-q", "-t", self.id)
        _tmux(self.socket, "load-buffer", "-b", buffer, "-", given=text)
        _tmux(self.socket, "paste-buffer", "-d", "-p", "-r", "-b", buffer, "-t", self.id)
        time.sleep(_PASTE_SECONDS)
        self.press("Enter")

    def press(self, key: str) -> None:
        _tmux(self.socket, "copy-mode", "-q", "-t", self.id)
        _tmux(self.socket, "send-keys", "-t", self.id, key)


def find_pane(socket: str | None, name: str) -> Pane:
    """Takes `%3`, `session:0.1`, or a session or window that has one pane."""
    found = set()
    for line in _tmux(socket, "list-panes", "-a", "-F", _FIELDS).splitlines():
        pane_id, pid, is_dead, place = line.split(" ", 3)
        names = (pane_id, place, place.rpartition(".")[0], place.rpartition(":")[0])
        if name in names and is_dead == "0":
            found.add(Pane(socket, pane_id, int(pid)))
    if len(found) != 1:
        raise Refusal(f"tmux has {len(found) or 'no'} running panes named {name}")
    # The default server depends on the environment, which a later command may not share.
    return replace(
        found.pop(), socket=socket or _tmux(None, "display-message", "-p", "#{socket_path}").strip()
    )


def pane_of(role: Role, host: str, socket: str | None) -> Pane:
    """The recorded pane, if it is still the same one and its agent still has the keyboard."""
    if role.pane is None or role.host != host:
        raise Refusal(f"{role.session} has no recorded pane on this host")
    pane = find_pane(socket or role.socket, role.pane)
    try:
        first = psutil.Process(pane.pid)
        inside = {process.pid: process for process in (first, *first.children(recursive=True))}
        if role.pid and Process(role.pid, role.process_started or 0).has_ended():
            raise Refusal(f"the process of {role.session} has stopped")
        if role.pid not in inside and not _is_recorded(role, first):
            raise Refusal(
                f"pane {role.pane} is no longer the one that {role.session} was adopted in"
            )
        if _is_at_prompt(first, [*inside.values()]):
            raise Refusal(f"pane {role.pane} is at a shell's prompt, which would run the text")
    except psutil.Error as error:
        raise Refusal(f"the process in pane {role.pane} cannot be read: {error}") from None
    return pane


def _is_recorded(role: Role, process: psutil.Process) -> bool:
    if role.pane_pid is not None:
        return (
            role.pane_pid == process.pid
            and not Process(process.pid, role.pane_started or 0).has_ended()
        )
    return role.since is not None and process.create_time() <= role.since.timestamp() + 1


def _is_at_prompt(first: psutil.Process, inside: list[psutil.Process]) -> bool:
    """Whether an interactive shell has the keyboard, as after its agent ended or was suspended."""
    listing = ("ps", "-o", "tpgid=", "-p", str(first.pid))
    foreground = subprocess.run(listing, capture_output=True, encoding="utf-8").stdout.strip()
    for process in inside:
        if str(process.pid) == foreground and process.name().lstrip("-") in _SHELLS:
            return all(word.startswith("-") for word in process.cmdline()[1:])
    return False


def _tmux(socket: str | None, *arguments: str, given: str = "") -> str:
    try:
        ended = subprocess.run(
            ["tmux", *(("-S", socket) if socket else ()), *arguments],
            input=given,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=10,
        )
    except FileNotFoundError:
        raise Refusal("tmux is not installed") from None
    except subprocess.TimeoutExpired:
        raise Refusal(f"tmux did not answer {arguments[0]} in 10 s") from None
    if ended.returncode:
        raise Refusal(f"tmux refused {arguments[0]}: {one_line(ended.stderr, 200)}")
    return ended.stdout
