"""Supervises worker processes, replacing any that dies."""

import json
import logging
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import IO, Self

from oko.refusals import Refusal
from oko.settings import Settings

log = logging.getLogger("oko.fleet")

_SETTLED_SECONDS = 5
_MOST_FAILED_STARTS = 5
_SIGN_OFF_SECONDS = 3


@dataclass(frozen=True)
class WorkerOptions:
    database_url: str = field(repr=False)
    redis_url: str = field(repr=False)
    queues: list[str]
    threads: int
    standing: bool
    grace_seconds: float
    """How long calls in flight may take to finish once the worker is told to stop."""


@dataclass
class _Slot:
    options: WorkerOptions
    process: subprocess.Popen[bytes] | None = None
    since: float = 0.0
    failed_starts: int = 0


class Fleet:
    def __init__(
        self, settings: Settings, options: list[WorkerOptions], log_file: IO[bytes] | None
    ) -> None:
        self._settings, self._log_file = settings, log_file
        self._slots = [_Slot(each) for each in options]

    def __enter__(self) -> Self:
        self.tend()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def tend(self) -> None:
        for slot in self._slots:
            if slot.process and (status := slot.process.poll()) is not None:
                self._note_death(slot, status)
            if slot.process is None and time.monotonic() >= slot.since:
                self._start(slot)

    def stop(self, *, at_once: bool = False) -> None:
        """Lets calls in flight finish within the grace period, or within moments.

        A command's own worker is not killed: it may hold a call that another pass has paid for,
        and it ends by itself once that has landed.
        """
        running = [(slot.process, slot.options) for slot in self._slots if slot.process]
        started = time.monotonic()
        try:
            for process, _ in running:
                process.terminate()
                if at_once:
                    _hang_up(process)
            for process, options in running:
                grace = (
                    min(options.grace_seconds, _SIGN_OFF_SECONDS)
                    if at_once
                    else options.grace_seconds
                )
                with suppress(subprocess.TimeoutExpired):
                    process.wait(started + grace + _SIGN_OFF_SECONDS - time.monotonic())
        finally:
            for process, options in running:
                if options.standing:
                    process.kill()
                    process.wait()
                _hang_up(process)
            self._slots = []

    def _start(self, slot: _Slot) -> None:
        slot.since = time.monotonic()
        # glibc would give its many threads a heap each, up to eight for each core.
        environment = {"MALLOC_ARENA_MAX": "2", **self._settings.environment}
        slot.process = launch(environment, self._log_file)
        # The pipe stays open: its closing tells the worker that its supervisor is gone.
        assert slot.process.stdin is not None
        with suppress(BrokenPipeError):
            slot.process.stdin.write(json.dumps(asdict(slot.options)).encode() + b"\n")

    def _note_death(self, slot: _Slot, status: int) -> None:
        assert slot.process is not None
        log.info("worker process %s ended with status %s; replacing it", slot.process.pid, status)
        _hang_up(slot.process)
        failed_to_start = status > 0 and time.monotonic() - slot.since < _SETTLED_SECONDS
        slot.failed_starts = slot.failed_starts + 1 if failed_to_start else 0
        if slot.failed_starts >= _MOST_FAILED_STARTS and not slot.options.standing:
            where = self._log_file.name if self._log_file else "standard error"
            raise Refusal(f"worker processes keep failing as they start; their log is {where}")
        slot.process, slot.since = None, time.monotonic() + min(slot.failed_starts, 10)


def launch(environment: dict[str, str], log_file: IO[bytes] | None) -> subprocess.Popen[bytes]:
    # The worker inherits the mask, so a Ctrl-C during its imports waits until it can ignore it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        return subprocess.Popen(
            # -P keeps the current directory's own modules off the import path.
            [sys.executable, "-P", "-m", "oko_workers.process"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=log_file,
            env=environment,
            bufsize=0,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _hang_up(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()
