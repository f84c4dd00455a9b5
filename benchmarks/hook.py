"""The time that `oko hook` takes with twenty guards and no services, beside `oko --help`."""

import json
import resource
import statistics
import tempfile
import time
from pathlib import Path

from bench import Oko

from oko.guards.guard import Guard
from oko.guards.in_force import ActiveGuard, write_in_force

RUNS = 9


def event(name, command=""):
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return json.dumps({"hook_event_name": name, "session_id": "s", "cwd": "/work/shop"} | call)


def clocks():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), used.ru_utime + used.ru_stime


CASES = {
    "oko --help": ("--help", ""),
    "A call that passes": ("hook", event("PreToolUse", "cd a && git branch -d x")),
    "A call that is stopped": ("hook", event("PreToolUse", "cd a && git branch -D x")),
    "A session's end": ("hook", event("SessionEnd")),
}

with tempfile.TemporaryDirectory() as folder:
    oko = Oko(Path(folder))
    guards = [Guard("stop_command", "git branch -D")]
    guards += [Guard("stop_command", f"tool{number} --force") for number in range(12)]
    guards += [Guard("protect", f"vendor{number}/**") for number in range(7)]
    listed = (ActiveGuard(f"lesson-{n}", g, "Ask.", product="shop") for n, g in enumerate(guards))
    write_in_force(oko.home, listed)
    times = {name: [] for name in CASES}
    for _ in range(RUNS):
        for name, (argument, given) in CASES.items():
            began = clocks()
            printed = oko(argument, stdin=given).stdout
            times[name].append([now - then for now, then in zip(clocks(), began, strict=True)])
            assert ('"deny"' in printed) == ("stopped" in name)
        time.sleep(0.3)  # for the process that a session's end starts
    for name, taken in times.items():
        wall, cpu = (statistics.median(each) * 1000 for each in zip(*taken, strict=True))
        print(f"{name}: {wall:.0f} ms, {cpu:.0f} CPU ms")
