"""An executor's tmux pane. No key is pressed but in the recorded one, at an empty prompt."""

import os
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import psutil

from oko.executors import Role
from oko.processes import Process
from oko.prompt_box import PromptBox, prompt_box
from oko.refusals import Refusal, Unconfirmed
from oko.text import one_line

_SHELLS = {"sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh", "nu"}
_FIELDS = "#{pane_id} #{pane_pid} #{pane_dead} #{session_name}:#{window_index}.#{pane_index}"
# An Enter that comes straight after a paste is taken as part of it.
_PASTE_SECONDS = 0.2
_REDRAW_SECONDS = 3
_CURSOR = "#{cursor_x} #{cursor_y} #{pane_in_mode} #{?pane_synchronized,1,0}"


@dataclass(frozen=True)
class Pane:
    socket: str | None
    id: str
    pid: int

    def type(self, text: str) -> None:
        """Submits the text at an idle, empty prompt. Only `Unconfirmed` follows a key."""
        if text.lstrip().startswith("!"):
            raise Refusal("at a prompt, a text that opens with ! would run as a shell command")
        if self._empty_box().is_working:
            raise Refusal(
                f"the agent in pane {self.id} is at work, and a dialog could take the keys"
            )
        buffer = f"oko-{uuid.uuid4().hex}"
        # As an argument it could be read as keys or flags. The space closes any file picker.
        _tmux(self.socket, "load-buffer", "-b", buffer, "-", given=f"{text} ")
        try:
            _tmux(self.socket, "paste-buffer", "-d", "-p", "-r", "-b", buffer, "-t", self.id)
            if not self._comes_to(lambda box: bool(box and box.holds(text) and not box.is_working)):
                raise Refusal("its prompt did not show just that text, so Enter was not pressed")
            _tmux(self.socket, "send-keys", "-t", self.id, "Enter")
            if not self._comes_to(lambda box: not (box and box.text)):
                raise Refusal("it stayed in the prompt after Enter")
        except Refusal as refusal:
            raise Unconfirmed(f"it was pasted, but {refusal}; look at pane {self.id}") from None

    def press_escape(self) -> None:
        self._empty_box()
        _tmux(self.socket, "send-keys", "-t", self.id, "Escape")

    def _empty_box(self) -> PromptBox:
        if (box := self._box()) is None:
            raise Refusal(
                f"pane {self.id} shows a dialog, or another screen that Oko does not know as a "
                "prompt, so no key was pressed"
            )
        if box.text:
            raise Refusal(f"the prompt in pane {self.id} holds a draft, so no key was pressed")
        return box

    def _box(self) -> PromptBox | None:
        cursor = ("display-message", "-p", "-t", self.id, _CURSOR)
        printed = _tmux(self.socket, *cursor, ";", "capture-pane", "-e", "-p", "-t", self.id)
        place, _, screen = printed.partition("\n")
        column, row, is_in_mode, is_synchronized = map(int, place.split())
        if is_in_mode or is_synchronized:
            raise Refusal(f"tmux would not give the keys to pane {self.id} alone, as in copy mode")
        return prompt_box(screen, column, row)

    def _comes_to(self, is_awaited: Callable[[PromptBox | None], bool]) -> bool:
        deadline = time.monotonic() + _REDRAW_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_PASTE_SECONDS)
            if is_awaited(self._box()):
                return True
        return False


def find_pane(socket: str | None, name: str) -> Pane:
    """Finds a running pane by `%3`, `session:0.1`, or a session or window that has one pane."""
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
    if role.pid and Process(role.pid, role.process_started or 0).has_ended():
        raise Refusal(f"the process of {role.session} has stopped")
    try:
        first, typed_to = psutil.Process(pane.pid), programs_at_keyboard(pane)
        if not typed_to:
            raise Refusal(f"pane {role.pane} is at a shell's prompt, which would run the text")
        if role.pid is None:
            raise Refusal(f"no agent ran in pane {role.pane} when {role.session} was adopted")
        agent = psutil.Process(role.pid)
        if first in (agent, *agent.parents()):
            is_same = bool({agent, *agent.children(recursive=True)} & {*typed_to})
        else:  # as in a container, or behind a relay
            is_same = _is_recorded(role, first)
    except psutil.Error as error:
        raise Refusal(f"the process in pane {role.pane} cannot be read: {error}") from None
    if not is_same:
        raise Refusal(f"pane {role.pane} no longer takes the keys of {role.session}")
    return pane


def programs_at_keyboard(pane: Pane) -> list[psutil.Process]:
    """The pane's foreground processes that are not shells, the outermost first."""
    listing = ("ps", "-o", "tpgid=", "-p", str(pane.pid))
    group = subprocess.run(listing, capture_output=True, encoding="utf-8").stdout.strip()
    first, found = psutil.Process(pane.pid), []
    for process in (first, *first.children(recursive=True)):
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if str(os.getpgid(process.pid)) == group and process.name().lstrip("-") not in _SHELLS:
                found.append(process)
    return found


def _is_recorded(role: Role, process: psutil.Process) -> bool:
    recorded = Process(process.pid, role.pane_started or 0)
    return role.pane_pid == process.pid and not recorded.has_ended()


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
