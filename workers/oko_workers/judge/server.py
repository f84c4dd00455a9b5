"""The embedded judge's server: started by the first call, on loopback, behind a key of its own."""

import fcntl
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

import psutil
from filelock import FileLock

from oko.files import private_folder, write_private
from oko.model.failures import ModelFailure, ServiceFailure
from oko.model.services import Compatible, Embedded
from oko.model.transport import Transport
from oko.processes import Process
from oko.refusals import Refusal
from oko.settings import Settings
from oko_workers.judge.engine import VECTOR_LIBRARY, server_program, vector_folder
from oko_workers.judge.keeper import RECORD, USERS_LOCK

CONTEXT_TOKENS = 8192

_KEY = "LLAMA_API_KEY"
_START_SECONDS = 300
_MOST_REPLY_TOKENS = 700


@dataclass(frozen=True)
class _Running:
    pid: int
    started: float
    serves: str
    origin: str
    key: str = field(repr=False)


class JudgeServer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.home / "services" / "judge"
        self.log = settings.home / "logs" / "judge.log"

    @contextmanager
    def serving(self, service: Embedded) -> Iterator[Compatible]:
        """The server stays up for as long as any process is inside this."""
        serves = f"{service.file} {service.context_tokens}"
        with (private_folder(self._folder) / USERS_LOCK).open("ab") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            try:
                with FileLock(self._folder / "start.lock"):
                    running = self._running()
                    if running is None or running.serves != serves:
                        self.stop()
                        running = self._start(service, serves)
                    self._await(running)
                yield Compatible(running.origin, service.model, running.key)
            finally:
                os.utime(users.fileno())

    def stop(self) -> None:
        """Ends the keeper's process group, in which the server can outlive a killed keeper."""
        if recorded := self._recorded():
            for pid in psutil.pids():
                with suppress(psutil.Error, OSError):
                    # After a reboot the id can be another program's, but not the key too.
                    in_group = os.getpgid(pid) == recorded.pid
                    if in_group and psutil.Process(pid).environ().get(_KEY) == recorded.key:
                        os.kill(pid, signal.SIGKILL)
            (self._folder / RECORD).unlink(missing_ok=True)

    def _recorded(self) -> _Running | None:
        try:
            return _Running(**json.loads((self._folder / RECORD).read_bytes()))
        except FileNotFoundError:
            return None

    def _running(self) -> _Running | None:
        recorded = self._recorded()
        return recorded if recorded and not _has_ended(recorded) else None

    def _start(self, service: Embedded, serves: str) -> _Running:
        if not service.file.is_file():
            raise ServiceFailure(
                f"the embedded judge's model {service.file} is gone; "
                f"run `oko model-service local --model {service.source}` again"
            )
        try:
            program = server_program(self._settings)
        except Refusal as refusal:
            raise ServiceFailure(str(refusal)) from None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = {
            "model": service.file,
            "host": "127.0.0.1",
            "port": port,
            "ctx-size": service.context_tokens or CONTEXT_TOKENS,
            "parallel": 1,
            "temp": 0,
            "n-predict": _MOST_REPLY_TOKENS,
            "reasoning": "off",
            "cache-ram": 1024,
            # An answer mostly copies keys and quotes from its prompt, so those are guessed ahead.
            "spec-type": "ngram-simple",
            "spec-ngram-simple-size-n": 3,
            "spec-ngram-simple-size-m": 3,
        }
        command = [str(program), "--no-webui", "--no-slots", "--offline"]
        folder, key = self._folder, secrets.token_hex(16)
        environment = {_KEY: key, "PATH": self._settings.environment.get("PATH", "")}
        if vectors := vector_folder(self._settings):
            options["flash-attn"] = "off"  # several times slower on these processors
            if (vectors / VECTOR_LIBRARY).exists():
                # Relative, because the variable cannot hold a path with a space.
                folder, command = vectors, ["env", f"LD_PRELOAD=./{VECTOR_LIBRARY}", *command]
        command += [word for name, value in options.items() for word in (f"--{name}", str(value))]
        with (private_folder(self.log.parent) / self.log.name).open("wb") as log:
            keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "oko_workers.judge.keeper", self._folder, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        started = Process.of(keeper.pid).started
        running = _Running(keeper.pid, started, serves, f"http://127.0.0.1:{port}", key)
        write_private(self._folder / RECORD, json.dumps(asdict(running)))
        return running

    def _await(self, running: _Running) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not _has_ended(running) and time.monotonic() < deadline:
            with suppress(ModelFailure):
                if Transport(running.origin, running.key, 10).get("/health").status == 200:
                    return
            time.sleep(0.1)
        last = " ".join(self.log.read_text("utf-8", "replace").strip().splitlines()[-3:])
        raise ServiceFailure(f"the embedded judge did not start: {last} (more in {self.log})")


def _has_ended(running: _Running) -> bool:
    return Process(running.pid, running.started).has_ended()
