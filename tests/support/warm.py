"""Running the installed entry point in a process forked from one that has its imports loaded.

Imports are nine tenths of a short command's time, and the suite runs thousands of commands. The
workers that such a command starts are forked from it for the same reason, if it has any.
"""

import gc
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from functools import cache
from importlib.metadata import entry_points
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

import oko_api
from oko_workers import fleet, process
from support import in_process

[_ENTRY_POINT] = entry_points(group="console_scripts", name="oko")
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}

_forks = multiprocessing.get_context("forkserver")


@cache
def _start_server():
    modules = (module.name for module in pkgutil.walk_packages(oko_api.__path__, "oko_api."))
    # A child imports the main script anew, and that is usually pytest's.
    _forks.set_forkserver_preload([__name__, "pytest", "httpcore", "importlib.readers", *modules])
    # Some Pythons preload without our `sys.path`, and silently skip what they cannot find.
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()


def run(command, *, input, env, cwd, timeout, forks_workers):
    """As `subprocess.run`, with the output captured as text."""
    _start_server()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_text(input, "utf-8")
        child = _forks.Process(target=_become, args=(command, env, cwd, folder, forks_workers))
        child.start()
        child.join(timeout)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        printed = ((folder / stream).read_text("utf-8") for stream in ("stdout", "stderr"))
        return subprocess.CompletedProcess(command, child.exitcode, *printed)


def _become(command, environment, directory, streams, forks_workers):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for number, (name, mode) in enumerate(_STREAMS.items()):
        with (streams / name).open(mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin, sys.argv = os.fdopen(0, encoding="utf-8", closefd=False), command
    fleet.launch = _ForkedWorker
    if not forks_workers:
        in_process.replace_fleet()
    _ENTRY_POINT.load()()


class _ForkedWorker:
    """As much of `subprocess.Popen` as the fleet uses."""

    def __init__(self, environment, log_file):
        orders, pipe = os.pipe()
        if not (pid := os.fork()):
            _work(orders, log_file)
        os.close(orders)
        self.pid, self.stdin, self._status = pid, os.fdopen(pipe, "wb", 0), None

    def poll(self):
        if self._status is None and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            self._status = os.waitstatus_to_exitcode(ended[1])
        return self._status

    def wait(self, timeout=float("inf")):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("worker", timeout)
            time.sleep(0.005)

    def terminate(self, number=signal.SIGTERM):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.terminate(signal.SIGKILL)


def _work(orders, log_file):
    try:
        gc.freeze()  # or the command's objects would close descriptors that are now the worker's
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(orders, 0)
        os.dup2(log_file.fileno() if log_file else 2, 2)
        os.closerange(3, 1024)
        sys.stdin = os.fdopen(0, closefd=False)
        process.main()
    except BaseException:
        traceback.print_exc()
    os._exit(1)
