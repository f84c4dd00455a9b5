"""Identifying a process by its id and its start time, since ids are reused."""

import os
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Self

import psutil


@dataclass(frozen=True)
class Process:
    pid: int
    started: float

    @classmethod
    def current(cls) -> Self:
        return cls.of(os.getpid())

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, _started(psutil.Process(pid)))

    def has_ended(self) -> bool:
        """Whether it is gone. One that cannot be inspected counts as running."""
        try:
            process = psutil.Process(self.pid)
            return (
                process.status() == psutil.STATUS_ZOMBIE
                or abs(_started(process) - self.started) > 1.5
            )
        except psutil.NoSuchProcess:
            return True
        except psutil.AccessDenied:
            return False


def _started(process: psutil.Process) -> float:
    """Returns a start time that stays the same when the clock is set."""
    if psutil.LINUX:
        return process.create_time() - psutil.boot_time()
    return _started_by_ps(process)


@lru_cache(maxsize=1024)  # psutil's processes are equal only if they also started together
def _started_by_ps(process: psutil.Process) -> float:
    """Reads the kernel's own record. On macOS psutil shifts it by any later change of the clock."""
    command, environment = ["/bin/ps", "-o", "lstart=", "-p", str(process.pid)], {"TZ": "UTC"}
    try:
        printed = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
        started = datetime.strptime(printed.strip(), "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC)
    except (OSError, ValueError):  # it has just ended, or a sandbox forbids ps
        return process.create_time()
    return started.timestamp()
