"""Supervises worker processes, replacing any that dies."""

import json
import logging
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
class Orders:
    database_url: str = field(repr=False)
    redis_url: str = field(repr=False)
    queues: list[str]
    threads: int
    standing: bool
    grace_seconds: float
    """How long calls in flight may take to finish once the worker is told to stop."""


@dataclass
class _Post:
    orders: Orders
    process: subprocess.Popen[bytes] | None = None
    since: float = 0.0
    failed_starts: int = 0


class Fleet:
    def __init__(
        self, settings: Settings, orders: list[Orders], log_file: IO[bytes] | None
    ) -> None:
        self._settings, self._log_file = settings, log_file
        self._posts = [_Post(each) for each in orders]

    def __enter__(self) -> Self:
        self.tend()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def tend(self) -> None:
        for post in self._posts:
            if post.process and (status := post.process.poll()) is not None:
                self._note_death(post, status)
            if post.process is None and time.monotonic() >= post.since:
                self._start(post)

    def stop(self, *, at_once: bool = False) -> None:
        """Lets calls in flight finish within the grace period, or within moments."""
        running = [(post.process, post.orders) for post in self._posts if post.process]
        started = time.monotonic()
        try:
            for process, _ in running:
                process.terminate()
                if at_once:
                    _hang_up(process)
            for process, orders in running:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(
                        started + orders.grace_seconds + _SIGN_OFF_SECONDS - time.monotonic()
                    )
        finally:
            for process, _ in running:
                process.kill()
                process.wait()
                _hang_up(process)
            self._posts = []

    def _start(self, post: _Post) -> None:
        post.since = time.monotonic()
        # glibc would give its many threads a heap each, up to eight for each core.
        environment = {"MALLOC_ARENA_MAX": "2", **self._settings.environment}
        post.process = launch(environment, self._log_file)
        # The pipe stays open: its closing tells the worker that its supervisor is gone.
        assert post.process.stdin is not None
        with suppress(BrokenPipeError):
            post.process.stdin.write(json.dumps(asdict(post.orders)).encode() + b"\n")

    def _note_death(self, post: _Post, status: int) -> None:
        assert post.process is not None
        log.info("worker process %s ended with status %s; replacing it", post.process.pid, status)
        _hang_up(post.process)
        failed_to_start = status > 0 and time.monotonic() - post.since < _SETTLED_SECONDS
        post.failed_starts = post.failed_starts + 1 if failed_to_start else 0
        if post.failed_starts >= _MOST_FAILED_STARTS and not post.orders.standing:
            where = self._log_file.name if self._log_file else "standard error"
            raise Refusal(f"worker processes keep failing as they start; their log is {where}")
        post.process, post.since = None, time.monotonic() + min(post.failed_starts, 10)


def launch(environment: dict[str, str], log_file: IO[bytes] | None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        # -P keeps the current directory's own modules off the import path.
        [sys.executable, "-P", "-m", "oko_workers.process"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=log_file,
        env=environment,
        bufsize=0,
    )


def _hang_up(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()
