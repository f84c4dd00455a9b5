"""The shared `codex app-server`, in which a Codex terminal's turns and commands really run."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Self

import psutil
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, unix_connect

from oko.executors import Role
from oko.fields import Record, decoded_object, fields_of
from oko.processes import Process
from oko.refusals import Refusal, Unconfirmed
from oko.settings import Settings
from oko.text import one_line

_SOCKET = "app-server-control/app-server-control.sock"
_SECONDS = 10


@dataclass(frozen=True)
class CodexThread:
    connection: ClientConnection
    id: str

    def queue(self, text: str) -> str | None:
        """Does what `codex queue` does. Returns what the message waits for, if anything."""
        given = [{"type": "text", "text": text}]
        self._ask("thread/queue/add", input=given, clientUserMessageId=str(uuid.uuid4()))
        try:
            if self.is_working():
                is_asking = self._status().get("activeFlags")
                asking = "; that turn awaits an answer in its terminal" if is_asking else ""
                if self._ask("thread/queue/list").get("data"):
                    return f"it is read when the current turn ends{asking}"
            else:
                self._start_queue()
        except Refusal as refusal:
            return f"it may wait for the session's next turn, as {refusal}"
        return None

    def is_working(self) -> bool:
        return self._status().get("type") == "active"

    def interrupt(self) -> None:
        """Ends the turn, declining whatever it asks, and waits until it has ended."""
        deadline = time.monotonic() + _SECONDS
        while self.is_working():
            self._ask("turn/interrupt", turnId="")  # whichever is running
            _pause(deadline, "its turn")

    def stop(self) -> None:
        """Stops the turn, the goal and the commands of the session and of its subagents."""
        if fields_of(self._ask("thread/goal/get").get("goal")).get("status") == "active":
            self._ask("thread/goal/set", status="paused")
        self.interrupt()
        for other in self._loaded():
            if other._read().get("parentThreadId") == self.id:
                other.stop()
        self.interrupt()  # a subagent's last report can start another turn
        deadline = time.monotonic() + _SECONDS
        while self._ask("thread/backgroundTerminals/list").get("data"):
            self._ask("thread/backgroundTerminals/clean")
            _pause(deadline, "a command of its")

    def is_loaded(self) -> bool:
        return self in self._loaded()

    def _start_queue(self) -> None:
        """Resumes a queue that an interruption paused. Any other has started by itself."""
        try:
            self._ask("thread/queue/start")
        except Refusal:
            if not self.is_working() and self._ask("thread/queue/list").get("data"):
                raise

    def _loaded(self) -> list[Self]:
        listed = _call(self.connection, "thread/loaded/list", {}).get("data")
        if not isinstance(listed, list):
            raise Refusal("Codex's daemon did not list its sessions")
        return [replace(self, id=each) for each in listed]

    def _status(self) -> Record:
        if status := fields_of(self._read().get("status")):
            return status
        raise Refusal("Codex's daemon did not give the session's status")

    def _read(self) -> Record:
        return fields_of(self._ask("thread/read").get("thread"))

    def _ask(self, method: str, **parameters: object) -> Record:
        return _call(self.connection, method, {"threadId": self.id, **parameters})


@contextmanager
def codex_thread(settings: Settings, role: Role) -> Iterator[CodexThread | None]:
    """Gives the session's thread, or None if no daemon on this host has it. It starts none."""
    runtime, _, thread_id = role.session.partition(":")
    if runtime != "codex" or role.host != settings.host:
        yield None
        return
    socket = (_codex_home(settings, role) / _SOCKET).resolve()
    with ExitStack() as stack:
        try:
            opened = unix_connect(
                str(socket), compression=None, open_timeout=_SECONDS, close_timeout=1, max_size=None
            )
            thread = CodexThread(stack.enter_context(opened), thread_id)
        except (FileNotFoundError, ConnectionRefusedError):
            thread = None
        except (OSError, WebSocketException) as error:
            # A path too long for a socket fails in its own way, even where nothing is.
            if socket.exists():
                raise Refusal(f"Codex's daemon at {socket} cannot be reached: {error}") from None
            thread = None
        if thread:
            client = {"name": "oko", "version": version("oko")}
            greeting = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
            _call(thread.connection, "initialize", greeting)
        yield thread if thread and thread.is_loaded() else None


def is_daemon(process: psutil.Process) -> bool:
    return "app-server" in _codex_arguments(process)[:1]


def is_remote_terminal(process: psutil.Process) -> bool:
    return any(word.partition("=")[0] == "--remote" for word in _codex_arguments(process))


def _codex_arguments(process: psutil.Process) -> list[str]:
    with suppress(psutil.Error):
        program, *arguments = process.cmdline() or [""]
        if Path(program).name == "codex":
            return arguments
    return []


def _codex_home(settings: Settings, role: Role) -> Path:
    """Prefers the terminal's own, which need not be that of this command."""
    if role.pid and not Process(role.pid, role.process_started or 0).has_ended():
        with suppress(psutil.Error):
            if own := psutil.Process(role.pid).environ().get("CODEX_HOME"):
                return Path(own)
    return settings.folder("CODEX_HOME", ".codex")


def _call(connection: ClientConnection, method: str, parameters: object) -> Record:
    call_id, deadline = uuid.uuid4().hex, time.monotonic() + _SECONDS
    try:
        connection.send(json.dumps({"id": call_id, "method": method, "params": parameters}))
        reply: Record = {}
        while reply.get("id") != call_id:  # its own notices and questions are the terminal's
            reply = decoded_object(connection.recv(deadline - time.monotonic(), True)) or {}
    except (OSError, WebSocketException) as error:
        raise Unconfirmed(f"Codex's daemon did not answer {method}: {error}") from None
    if "error" in reply:
        said = one_line(str(fields_of(reply["error"]).get("message")), 200)
        raise Refusal(f"Codex's daemon refused {method}: {said}")
    return fields_of(reply.get("result"))


def _pause(deadline: float, awaited: str) -> None:
    if time.monotonic() > deadline:
        raise Refusal(f"{awaited} still runs in Codex's daemon after {_SECONDS} s")
    time.sleep(0.2)
