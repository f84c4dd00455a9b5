"""The real Claude Code and Codex, pinned, with a scripted model and no network.

Each `Sandbox` is a network namespace that holds only the mock. Its `bin` folder has a launcher for
each program, which enters the namespace, so that nothing else of a test has to.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

from support.command import CACHE, PROJECT, wait_for

PACKAGES = {"claude": "@anthropic-ai/claude-code@2.1.358", "codex": "@openai/codex@0.177.3"}
MOCK = PROJECT.parent / "shared" / "tools" / "agent_mock.py"
KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "CODEX_API_KEY"}
ORIGIN = "http://127.0.0.1:8099"


def _tool(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/bin:/usr/sbin:/bin:/sbin")
    return found or pytest.skip(f"{name} is not installed")


@cache
def pinned(name):
    """Installs the program into the tests' cache, once, and returns its executable."""
    prefix = CACHE / "agent-programs" / PACKAGES[name].rpartition("/")[2]
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "install.lock", timeout=900):
        if not (prefix / ".installed").exists():
            install = [_tool("npm"), "install", "--no-audit", "--no-fund", "--prefix", prefix]
            subprocess.run([*install, PACKAGES[name]], check=True, timeout=600)
            (prefix / ".installed").touch()
    return prefix / "node_modules" / ".bin" / name


class Sandbox:
    def __init__(self, folder):
        if not MOCK.exists():
            pytest.skip("the mock for agent programs is not beside the project")
        is_root = os.geteuid() == 0
        unshare = [_tool("unshare"), "-n" if is_root else "-rn"]
        if subprocess.run([*unshare, _tool("true")], timeout=30).returncode:
            pytest.skip("this machine allows no network namespace")
        self.bin, self._script, self._wire = folder / "bin", folder / "script", folder / "wire"
        self.bin.mkdir(parents=True)
        (self.bin / "node").symlink_to(_tool("node"))
        self._sockets = tempfile.TemporaryDirectory(prefix="oko-")
        self.script({})
        serve = [sys.executable, "-m", "support.judging_mock", MOCK]
        serve += ["--script", self._script, "--log", self._wire]
        self._mock = subprocess.Popen(
            [*unshare, _tool("sh"), "-c", '"$0" link set lo up && exec "$@"', _tool("ip"), *serve],
            env={"PYTHONPATH": str(PROJECT / "tests")},
        )
        self._enter = [_tool("nsenter"), "-t", str(self._mock.pid), "-n"]
        self._enter += [] if is_root else ["-U", "--preserve-credentials"]
        try:
            wait_for(self._is_listening, 30)
        except BaseException:
            self.close()
            raise

    def _is_listening(self):
        assert self._mock.poll() is None, "the mock has ended"
        own, ours = (Path(f"/proc/{pid}/ns/net").readlink() for pid in (self._mock.pid, "self"))
        return (
            own != ours and f":{8099:04X} " in Path(f"/proc/{self._mock.pid}/net/tcp").read_text()
        )

    def install(self, name):
        """Puts the program's launcher in `bin`, and returns it."""
        command = shlex.join([*self._enter, str(pinned(name))])
        if name == "claude":
            # Each run opens a socket, which must not lie among those of the user's own sessions.
            own = f"XDG_RUNTIME_DIR={self._sockets.name} CLAUDE_CODE_TMPDIR={self._sockets.name}"
            line = f'{own} ANTHROPIC_BASE_URL={ORIGIN} exec {command} "$@"'
        else:  # it takes the address from no variable, and a subcommand's `-c` hides earlier ones
            line = f'exec {command} "$@" -c openai_base_url={ORIGIN}/v1'
        launcher = self.bin / name
        launcher.write_text(f"#!/bin/sh\n{line}\n")
        launcher.chmod(0o755)
        return launcher

    def command(self, name):
        """The command for a terminal. Codex gets no `-c`, with which it would shun its daemon."""
        return [*self._enter, pinned(name)] if name == "codex" else [self.install(name)]

    def give_to(self, oko, name):
        """Lets the command find the program, with a made-up key and none of this environment."""
        self.install(name)
        own = {k: v for k, v in oko.environment.items() if k.startswith(("OKO_", "HOME", "TMUX_"))}
        path = f"{self.bin}:{oko.environment['PATH']}"
        oko.environment = own | {"PATH": path, "LANG": "C.UTF-8", KEYS[name]: "made-up"}

    def script(self, steps_by_cue):
        """Scripts the mock. A question of Oko's that has no cue gets a good answer."""
        self._script.write_text(json.dumps(steps_by_cue))

    @property
    def requests(self):
        """The body of each request for a model's answer."""
        lines = self._wire.read_text().splitlines() if self._wire.exists() else []
        bodies = (json.loads(line)["body"] for line in lines)
        return [body for body in bodies if body and "model" in body]

    def close(self):
        self._mock.kill()
        self._mock.wait(30)
        self._sockets.cleanup()
