"""What the benchmarks share: a scratch home, and the cost of a command over all its processes."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

PROJECT = Path(__file__).parents[1]
CORPUS = PROJECT.parent / "shared" / "corpus" / "home"
sys.path.insert(0, str(PROJECT / "tests"))

from support.command import INSTALLED, Oko  # noqa: E402

_UUID = re.compile(r"(?<![0-9a-f])[0-9a-f]{4}(?=[0-9a-f]{4}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_YEAR = re.compile(r'(?<="timestamp":")20\d\d(?=-)(?!-02-29)')


@dataclass
class Cost:
    wall: float
    cpu: dict[str, float]
    """Seconds, by program."""
    peaks: dict[str, int]
    """The kernel's high-water marks, in MB. Postgres's include its shared buffers."""
    printed: str

    @property
    def total_cpu(self):
        return sum(self.cpu.values())

    def __str__(self):
        parts = ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.cpu.items())
        return f"{self.wall:.2f} s, {self.total_cpu:.1f} CPU s ({parts}), peak MB {self.peaks}"


@contextmanager
def scratch(folder=None, **environment):
    """The installed command, with services of its own that are already running."""
    with tempfile.TemporaryDirectory() as temporary:
        oko = Oko(Path(folder or temporary), **environment)
        try:
            oko("passes", "list", timeout=900)
            yield oko
        finally:
            oko.close()


def measure(oko, *arguments, **environment):
    services = {name: each["pid"] for name, each in oko.json("services", "status").items()}
    return measure_program([INSTALLED, *arguments], oko.variables(**environment), services)


def measure_program(command, environment, services=None):
    services, peaks = services or {}, Counter()
    before = {name: _cpu_of_tree(pid) for name, pid in services.items()}
    with tempfile.TemporaryFile("w+") as output:
        began = time.monotonic()
        process = subprocess.Popen([*map(str, command)], env=environment, stdout=output)
        sampled = began
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            time.sleep(0.005)
            if time.monotonic() - sampled > 0.5:
                sampled = time.monotonic()
                _note_peaks(peaks, {"command": process.pid, **services})
        wall, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(ended[1])
        assert process.returncode == 0, command
        cpu = {"itself": ended[2].ru_utime + ended[2].ru_stime}
        cpu |= {name: _cpu_of_tree(pid) - before[name] for name, pid in services.items()}
        output.seek(0)
        return Cost(wall, cpu, dict(peaks), output.read())


def _cpu_of_tree(pid):
    """A child that has ended is counted in its parent."""
    time.sleep(0.1)
    parent = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:4]) for process in (parent, *parent.children()))


def _note_peaks(peaks, roots):
    for name, pid in roots.items():
        with suppress(psutil.Error, OSError, IndexError):
            for process in (psutil.Process(pid), *psutil.Process(pid).children()):
                kind = "worker" if name == "command" and process.pid != pid else name
                status = Path(f"/proc/{process.pid}/status").read_text()
                megabytes = round(int(status.split("VmHWM:")[1].split()[0]) * 1024 / 10**6)
                peaks[kind] = max(peaks[kind], megabytes)


def copy_corpus(home, megabytes):
    """Copies the real transcripts under fresh ids and years, until there is that much."""
    written = 0
    for copy in range(1000):
        for path in filter(Path.is_file, sorted(CORPUS.rglob("*"))):
            name = str(path.relative_to(CORPUS))
            if _UUID.search(name):
                text = _UUID.sub(lambda hit, n=copy: _fresh(hit, n), path.read_text("utf-8"))
                target = home / _UUID.sub(lambda hit, n=copy: _fresh(hit, n), name)
                target.parent.mkdir(parents=True, exist_ok=True)
                written += target.write_bytes(_YEAR.sub(str(2024 - copy), text).encode())
                os.utime(target, (1e9, 1e9))
        if written >= megabytes * 10**6:
            break
    return written / 10**6


def _fresh(hit, copy):
    return f"{(int(hit[0], 16) + 97 * copy) % 65536:04x}"


def report_of(cost):
    return json.loads(cost.printed)
