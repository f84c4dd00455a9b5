"""Running the installed entry point in a process forked from one that has its imports loaded.

Imports are nine tenths of a short command's time, and the suite runs thousands of commands.
"""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from importlib.metadata import entry_points
from pathlib import Path

import oko_api

[_ENTRY_POINT] = entry_points(group="console_scripts", name="oko")
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}

_forks = multiprocessing.get_context("forkserver")
_modules = pkgutil.walk_packages(oko_api.__path__, "oko_api.")
_forks.set_forkserver_preload([__name__, *(module.name for module in _modules)])


def run(command, *, input, env, cwd, timeout):
    """As `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stdin").write_text(input, "utf-8")
        process = _forks.Process(target=_become, args=(command, env, cwd, folder))
        process.start()
        process.join(timeout)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        printed = ((folder / stream).read_text("utf-8") for stream in ("stdout", "stderr"))
        return subprocess.CompletedProcess(command, process.exitcode, *printed)


def _become(command, environment, directory, streams):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    for number, (name, mode) in enumerate(_STREAMS.items()):
        with (streams / name).open(mode) as file:
            os.dup2(file.fileno(), number)
    sys.stdin, sys.argv = os.fdopen(0, encoding="utf-8", closefd=False), command
    _ENTRY_POINT.load()()
