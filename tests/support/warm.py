"""Running the installed entry point in a process forked from one that has its imports loaded.

Imports are nine tenths of a short command's time, and the suite runs thousands of commands. The
workers that such a command starts are forked from it for the same reason, if it has any.
"""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from functools import cache
from importlib.metadata import entry_points
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from pathlib import Path
from threading import Thread
from unittest import mock

from oko.model import transport
from oko_workers import fleet, process
from support import in_process

[_ENTRY_POINT] = entry_points(group="console_scripts", name="oko")

_forks = multiprocessing.get_context("forkserver")


@cache
def _start_server():
    _forks.set_forkserver_preload(["support.preload"])
    # Some Pythons preload without our `sys.path`, and silently skip what they cannot find.
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()


def run(command, *, input, env, cwd, timeout, forks_workers):
    """As `subprocess.run`, with the output captured as text."""
    with ExitStack() as stack:
        files = {
            name: stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))
            for name in ("stdin", "stdout", "stderr")
        }
        given, *outputs = files.values()
        given.write(input)
        given.seek(0)
        child = Popen(command, env=env, cwd=cwd, forks_workers=forks_workers, **files)
        stack.callback(child.kill)
        status = child.wait(timeout)
        for output in outputs:
            output.seek(0)
        return subprocess.CompletedProcess(command, status, *(each.read() for each in outputs))


class Popen:
    """As much of `subprocess.Popen` as the tests use. Its pipes give text."""

    def __init__(self, command, *, stdin, stdout, stderr, env, cwd, forks_workers=True):
        _start_server()
        self.args, self._printed, self._readers = command, {}, None
        ours, theirs = zip(*map(_ends, (stdin, stdout, stderr)), strict=True)
        _, self.stdout, self.stderr = ours
        self._child = _forks.Process(
            target=_become, args=(command, env, cwd, theirs, forks_workers)
        )
        self._child.start()
        self.pid = self._child.pid
        for end in theirs:
            end.close()

    def poll(self):
        return self._child.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        self._child.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def communicate(self, timeout=None):
        pipes = (self.stdout, self.stderr)
        if self._readers is None:
            self._readers = [Thread(target=self._read, args=(p,), daemon=True) for p in pipes if p]
            for reader in self._readers:
                reader.start()
        self.wait(timeout)
        for reader in self._readers:
            reader.join(timeout)
            if reader.is_alive():
                raise subprocess.TimeoutExpired(self.args, timeout)
        return tuple(map(self._printed.get, pipes))

    def _read(self, pipe):
        with pipe:
            self._printed[pipe] = pipe.read()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._child.terminate()

    def kill(self):
        self._child.kill()


def _ends(stream):
    """Returns our end of a pipe, or None, and a descriptor that can be sent to the child."""
    if stream == subprocess.PIPE:
        ours, theirs = os.pipe()
        return os.fdopen(ours, encoding="utf-8"), Connection(theirs)
    if stream == subprocess.DEVNULL:
        return None, Connection(os.open(os.devnull, os.O_RDWR))
    return None, Connection(os.dup(stream if isinstance(stream, int) else stream.fileno()))


def _become(command, environment, directory, streams, forks_workers):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    sys.stdin, sys.argv = os.fdopen(0, encoding="utf-8", closefd=False), command
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)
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
        for clients in transport._idle_clients.values():
            clients.clear()  # their connections are the command's
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        os.dup2(orders, 0)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.dup2(log_file.fileno() if log_file else 2, 2)
        os.closerange(3, 1024)
        sys.stdin = os.fdopen(0, closefd=False)
        process.main()
    except BaseException:
        traceback.print_exc()
    os._exit(1)
