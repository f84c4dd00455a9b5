"""A server that outlives the command that started it. Later commands find it by its folder."""

import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import psutil

from oko.files import full_disk, private_folder
from oko.refusals import Refusal
from oko.settings import Settings

_START_SECONDS = 120
_STOP_SECONDS = 60


class Daemon(ABC):
    name: ClassVar[str]
    stop_signal: ClassVar[signal.Signals]
    pid_file_name: ClassVar[str]
    socket_name: ClassVar[str]

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = settings.home / "services" / self.name
        self.log = settings.home / "logs" / f"{self.name}.log"

    @abstractmethod
    def url(self, sockets: Path) -> str: ...

    @abstractmethod
    def is_ready(self, sockets: Path) -> bool: ...

    @abstractmethod
    def start(self, sockets: Path) -> None: ...

    def process(self) -> psutil.Process | None:
        """Returns the running server, if any. Its folder is checked, since ids are reused."""
        try:
            pid = int((self.folder / self.pid_file_name).read_bytes().partition(b"\n")[0])
            process = psutil.Process(pid)
            is_ours = any(word in process.name() for word in ("postgres", "valkey", "redis"))
            return process if is_ours and self.folder.samefile(process.cwd()) else None
        except (OSError, ValueError, psutil.Error):
            return None

    def ensure(self, sockets: Path) -> None:
        """Starts the server, unless it is already answering on these sockets."""
        is_listening = self.process() and (sockets / self.socket_name).exists()
        # It may still be recovering, for a command that was killed while it waited.
        if is_listening and self.wait(sockets, lambda: self.process() is not None):
            return
        self.stop()
        self.start(sockets)

    def stop(self) -> bool:
        """Stops the server and waits for it to end. Returns whether it was running."""
        process = self.process()
        if process is None:
            return False
        deadline = time.monotonic() + _STOP_SECONDS
        with suppress(psutil.NoSuchProcess):
            process.send_signal(self.stop_signal)
            while process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    raise Refusal(
                        f"{self.name} (process {process.pid}) has not stopped; see {self.log}"
                    )
                time.sleep(0.02)
        return True

    def launch(self, command: list[str], sockets: Path, environment: Mapping[str, str]) -> bool:
        """Runs the command in a session of its own, and returns whether the server came up."""
        private_folder(self.log.parent)
        with self.log.open("ab") as log:
            server = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=environment,
                start_new_session=True,
            )
        return self.wait(sockets, lambda: server.poll() is None)

    def wait(self, sockets: Path, is_alive: Callable[[], bool]) -> bool:
        """Waits until the server is ready. Returns False if it ends first."""
        deadline = time.monotonic() + _START_SECONDS
        while not self.is_ready(sockets):
            if not is_alive():
                return False
            if time.monotonic() > deadline:
                raise self.failure()
            time.sleep(0.02)
        return True

    def failure(self) -> Refusal:
        """Says why the server did not start. On a full disk its log cannot."""
        if full := full_disk(self.settings.home):
            return Refusal(f"{self.name} did not start: {full}")
        last = self.log.read_text("utf-8", "replace").strip().splitlines()[-3:]
        return Refusal(f"{self.name} did not start: {' '.join(last)} (more in {self.log})")

    def configured_program(self, *names: str) -> Path | None:
        """Returns the first of these programs in `OKO_SERVICES_BIN`, or None if that is unset."""
        folder = self.settings.services_bin
        if folder is None:
            return None
        found = next((folder / name for name in names if (folder / name).is_file()), None)
        if found is None:
            raise Refusal(
                f"OKO_SERVICES_BIN names {folder}, which has no {' or '.join(names)}; "
                "link it there, or unset the variable to let Oko install its own"
            )
        return found


OFFLINE_ADVICE = "set OKO_SERVICES_BIN to a folder that has initdb, postgres and valkey-server"
