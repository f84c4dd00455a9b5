"""The installed `oko` command, run in a scratch home."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

import psutil
import psycopg

from oko.model.providers import PROVIDERS
from support import warm

PROJECT = Path(__file__).parents[2]
INSTALLED = Path(sys.executable).with_name("oko")
CACHE = Path(os.environ.get("OKO_CACHE_DIR") or PROJECT / ".build" / "cache")
KEY = "test-key-0123456789"

_THE_USERS_OWN = (
    "OKO_",
    "LAKE_",
    "BRAMA_",
    "CLAUDE_",
    "CODEX_",
    "KIMI_",
    "GEMINI_",
    "OPENCODE_",
    "COPILOT_",
    "CURSOR_",
    "FACTORY_",
    "PI_",
    "XDG_",
    "PG",
    "TMUX",
    "OLLAMA_",
    *(variable for provider in PROVIDERS.values() for variable in provider.key_variables),
)
# All that Oko, its services and its shell completion run by name.
_PROGRAMS = ("bash", "env", "git", "locale", "ps", "setpriv", "sh", "tmux", "true", "unshare")


@cache
def _own_path():
    """A folder for PATH, so that no agent program or `transcript-lake` of the machine is found."""
    folder = Path(tempfile.mkdtemp(prefix="oko-path-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for program in filter(None, map(shutil.which, _PROGRAMS)):
        (folder / Path(program).name).symlink_to(program)
    return str(folder)


class Oko:
    def __init__(self, folder, **environment):
        self.program, self.is_warm, self.forks_workers = [INSTALLED], False, True
        self.folder, self.user_home, self.home = folder, folder / "user", folder / "oko"
        self.user_home.mkdir(parents=True, exist_ok=True)
        self.environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(_THE_USERS_OWN)},
            "PATH": _own_path(),
            "HOME": str(self.user_home),
            "OKO_HOME": str(self.home),
            "OKO_CACHE_DIR": str(CACHE),
            "TMUX_TMPDIR": str(self.user_home),
            # Compiling the project anew for each command would add a third to the suite's time.
            "PYTHONDONTWRITEBYTECODE": None,
            **environment,
        }
        self._started = []

    def __call__(self, *arguments, status=0, stdin="", timeout=120, **environment):
        """Runs a command to its end, and checks its exit status."""
        cold = partial(subprocess.run, capture_output=True, encoding="utf-8")
        forked = partial(warm.run, forks_workers=self.forks_workers)
        result = (forked if self._forks() else cold)(
            [*map(str, (*self.program, *arguments))],
            input=stdin,
            env=self.variables(**environment),
            cwd=self.folder,
            timeout=timeout,
        )
        assert result.returncode == status, f"{result.stdout}\n{result.stderr}"
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def on_terminal(self, *arguments, typed, status=0):
        """Returns what a person who types this would see."""
        ours, theirs = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        process = self._open(arguments, {}, **streams)
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while piece := terminal.read(4096):
                shown += piece
        assert process.wait() == status, shown
        return shown.decode()

    def start(self, *arguments, stderr=subprocess.PIPE, **environment):
        """Starts a command and leaves it running. It always has worker processes."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": stderr}
        return self._open(arguments, environment, **streams)

    def _open(self, arguments, environment, **streams):
        popen = warm.Popen if self._forks() else partial(subprocess.Popen, encoding="utf-8")
        command = [*map(str, (*self.program, *arguments))]
        process = popen(command, env=self.variables(**environment), cwd=self.folder, **streams)
        self._started.append(process)
        return process

    def _forks(self):
        return self.is_warm and self.program == [INSTALLED]

    def start_workers(self, processes=1, *arguments, **environment):
        before = len(self.json("status")["workers"])
        fleet = self.start("workers", "run", "--processes", processes, *arguments, **environment)
        wait_for(lambda: self.sql("SELECT count(*) FROM workers")[0][0] >= before + processes)
        return fleet

    def choose(self, server, model="scripted", key=KEY):
        self("model-service", "set", "--origin", server.origin, "--model", model, stdin=key)

    def texts(self, *arguments):
        return [message["text"] for message in self.json("messages", "list", *arguments)]

    @contextmanager
    def database(self):
        url = self.environment.get("OKO_DATABASE_URL")
        url = url or self.json("services", "status")["postgres"]["url"]
        with psycopg.connect(url, autocommit=True) as connection:
            yield connection

    def sql(self, query, *values):
        with self.database() as connection:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else None

    def close(self):
        """Ends whatever this test started and left running."""
        for process in self._started:
            if process.poll() is None:
                for worker in workers_of(process):
                    with suppress(psutil.NoSuchProcess):
                        worker.kill()
                process.kill()
            process.communicate()
        if (self.home / "services").exists():
            self("services", "stop")

    def variables(self, **changes):
        merged = self.environment | changes
        return {name: str(value) for name, value in merged.items() if value is not None}


def judged_in(report):
    """The answers that a run stored, for each question that got any."""
    return {question: count for question, count in report["judged"].items() if count}


def workers_of(command):
    """The worker processes that a started command supervises."""
    found = []
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(command.pid)
        for child in parent.children():
            with suppress(psutil.Error):
                is_forked = isinstance(command, warm.Popen) and child.cmdline() == parent.cmdline()
                found += [child] if is_forked or "oko_workers.process" in child.cmdline() else []
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.05)
    return result
