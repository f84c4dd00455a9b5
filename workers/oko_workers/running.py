"""Finding and stopping the commands and workers of one home. Not all of them are in the store."""

import os
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

import platformdirs
import psutil

from oko.processes import Process
from oko.refusals import Refusal
from oko.settings import Settings

# A second SIGTERM tells a fleet not to wait for its calls.
_SIGNALS_AND_SECONDS = ((signal.SIGTERM, 3), (signal.SIGTERM, 10), (signal.SIGKILL, 5))
_SERVERS = ("postgres", "initdb", "valkey", "redis")


def processes_of(settings: Settings) -> list[Process]:
    """Returns every other process of Oko's that uses this home, or its demo's."""
    found, own = [], {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid not in own and is_oko(process.cmdline()) and _uses(process, settings):
                found.append(Process.of(process.pid))
    return found


def servers_of(settings: Settings) -> list[Process]:
    """Returns the processes of its Postgres and Redis, even those whose pid file is gone."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.name().startswith(_SERVERS) and _serves(process, settings):
                found.append(Process.of(process.pid))
    return found


def is_oko(command: Sequence[str]) -> bool:
    if not (command and Path(command[0]).name.lower().startswith("python")):
        return False
    target = next(dropwhile(lambda word: word.startswith("-"), command[1:]), "")
    return Path(target).name == "oko" or target.startswith(("oko_workers.", "oko_api.hook."))


def stop(processes: list[Process]) -> None:
    for number, seconds in _SIGNALS_AND_SECONDS:
        for process in processes:
            with suppress(ProcessLookupError, PermissionError):
                if not process.has_ended():
                    os.kill(process.pid, number)
        deadline = time.monotonic() + seconds
        while processes and time.monotonic() < deadline:
            time.sleep(0.05)
            processes = [each for each in processes if not each.has_ended()]
    if processes:
        raise Refusal(f"process {processes[0].pid} has not stopped; end it, and run this again")


def is_cache_used_elsewhere(settings: Settings) -> bool:
    """Whether a program in the cache is running for another home."""
    programs = (settings.cache_dir / "programs").resolve()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            is_cached = Path(process.exe()).is_relative_to(programs)
            if is_cached and not _serves(process, settings):
                return True
    return False


def _serves(process: psutil.Process, settings: Settings) -> bool:
    folders = ((home / "services").resolve() for home in (settings.home, settings.demo_home))
    return any(map(Path(process.cwd()).is_relative_to, folders))


def _uses(process: psutil.Process, settings: Settings) -> bool:
    theirs, home = process.environ(), settings.home.resolve()
    if named := theirs.get("OKO_HOME"):
        folder = Path(process.cwd(), os.path.expanduser(named))  # noqa: PTH111
        return folder.resolve() in (home, settings.demo_home.resolve())
    return home == platformdirs.user_data_path("Oko").resolve() and all(
        theirs.get(name) == settings.environment.get(name) for name in ("HOME", "XDG_DATA_HOME")
    )
