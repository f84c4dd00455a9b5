"""The embedded judge, and its server: started by the first call, on loopback, behind a key."""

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
from pathlib import Path
from typing import Self

import psutil
from filelock import FileLock

from oko.fields import Record
from oko.files import private_folder, write_private
from oko.model.compatible import Compatible, CompatibleClient
from oko.model.embedded.keeper import RECORD, USERS_LOCK
from oko.model.embedded.llama_cpp import VECTOR_LIBRARY, server_program, vector_folder
from oko.model.exchange import Call, ModelClient, Reply, Request
from oko.model.failures import ModelFailure, ServiceFailure
from oko.model.gateway import GatewayReport
from oko.model.services import Billing, DeclaredService
from oko.model.transport import Transport
from oko.processes import Process
from oko.refusals import Refusal
from oko.settings import Settings

CONTEXT_TOKENS = 8192

_KEY = "LLAMA_API_KEY"
_START_SECONDS = 300
# Room for a review that fills every list of its grammar.
_MOST_REPLY_TOKENS = 2000
# A full window takes minutes to read on two cores.
_LEAST_REPLY_SECONDS = 1800


@dataclass(frozen=True)
class Embedded(DeclaredService):
    file: Path
    source: str
    """The hub name or file that it came from."""

    provider = "embedded"
    required_fields = ("model", "file", "source")
    # It always gives one prompt one answer, and a third prompt would only repeat the second.
    attempts = 2
    most_calls = 1
    confirm_above_tokens = 150_000  # about an hour on two cores
    picks_quotes = True
    is_small_local = True

    @classmethod
    def from_declaration(cls, fields: Record, context_tokens: int | None) -> Self:
        model, file, source = fields["model"], Path(fields["file"]), fields["source"]
        return cls(cls.provider, model, file, source, context_tokens=context_tokens)

    def declaration(self) -> Record:
        return {"file": str(self.file), "source": self.source}

    @property
    def billing(self) -> Billing:
        return "free"

    def client(self, settings: Settings) -> ModelClient:
        return _EmbeddedClient(settings, self)

    def check(self, settings: Settings) -> GatewayReport:
        with JudgeServer(settings).serving(self) as endpoint:
            return endpoint.check(settings)

    def with_model(self, model: str) -> Self:
        if model != self.model:
            raise Refusal(f"the embedded judge has only {self.model}; leave out --model")
        return self


class _EmbeddedClient:
    """Finds the server anew for each call, so that one which died is started again."""

    def __init__(self, settings: Settings, service: Embedded) -> None:
        self._server, self._service = JudgeServer(settings), service
        self._seconds = max(settings.limits.reply_seconds, _LEAST_REPLY_SECONDS)
        self.calls: list[Call] = []

    def ask(self, request: Request) -> Reply:
        with self._client() as client:
            return client.ask(request)

    def probe(self) -> None:
        with self._client() as client:
            client.probe()

    @contextmanager
    def _client(self) -> Iterator[CompatibleClient]:
        with self._server.serving(self._service) as endpoint:
            client = CompatibleClient(endpoint, self._seconds)
            try:
                yield client
            finally:
                self.calls += client.calls


@dataclass(frozen=True)
class _ServerRecord:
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
        """Starts the server if need be, yields its endpoint, and keeps it up for the block."""
        serves = f"{service.file} {service.context_tokens}"
        with (private_folder(self._folder) / USERS_LOCK).open("ab") as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            try:
                with FileLock(self._folder / "start.lock"):
                    running = self._running()
                    # A keeper outlives its dead server for a moment.
                    if not (running and running.serves == serves and self._is_ready(running)):
                        self.stop()
                        running = self._start(service, serves)
                        if not self._is_ready(running):
                            raise self._did_not_start()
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

    def _recorded(self) -> _ServerRecord | None:
        try:
            return _ServerRecord(**json.loads((self._folder / RECORD).read_bytes()))
        except FileNotFoundError:
            return None

    def _running(self) -> _ServerRecord | None:
        recorded = self._recorded()
        return recorded if recorded and not _has_ended(recorded) else None

    def _start(self, service: Embedded, serves: str) -> _ServerRecord:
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
                [sys.executable, "-P", "-m", "oko.model.embedded.keeper", self._folder, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        started = Process.of(keeper.pid).started
        running = _ServerRecord(keeper.pid, started, serves, f"http://127.0.0.1:{port}", key)
        write_private(self._folder / RECORD, json.dumps(asdict(running)))
        return running

    def _is_ready(self, running: _ServerRecord) -> bool:
        """Waits until the server answers or has ended."""
        deadline = time.monotonic() + _START_SECONDS
        while not _has_ended(running) and time.monotonic() < deadline:
            with suppress(ModelFailure):
                if Transport(running.origin, running.key, 10).get("/health").status == 200:
                    return True
            time.sleep(0.1)
        return False

    def _did_not_start(self) -> ServiceFailure:
        last = " ".join(self.log.read_text("utf-8", "replace").strip().splitlines()[-3:])
        return ServiceFailure(f"the embedded judge did not start: {last} (more in {self.log})")


def _has_ended(running: _ServerRecord) -> bool:
    return Process(running.pid, running.started).has_ended()
