"""Knowing a process again later. Its id alone will not do, since ids are reused."""

import os
from dataclasses import dataclass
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
        """A process that cannot be inspected is not known to have ended."""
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
    """Seconds from boot on Linux, where setting the clock shifts the absolute time."""
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
