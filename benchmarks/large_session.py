"""Time and peak memory of indexing one very large session, and of reading it again.

python benchmarks/large_session.py [--megabytes 850] [--result-bytes 2000]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import psutil

OKO = Path(sys.executable).with_name("oko")
CACHE = os.environ.get("OKO_CACHE_DIR") or str(Path(__file__).parents[1] / ".build" / "cache")
CALLS_A_TURN = 50


def write_session(path, megabytes, result_bytes):
    output = ("src/orders/views.py:42: def export(request, columns):\n" * result_bytes)[
        :result_bytes
    ]
    numbers, began = count(), datetime(2025, 1, 1, tzinfo=UTC)

    def line(role, block):
        number = next(numbers)
        at = (began + timedelta(seconds=number)).isoformat()
        record = {"type": role, "uuid": f"{number:032x}", "sessionId": "large", "timestamp": at}
        return json.dumps(record | {"cwd": "/work/shop", "message": {"content": [block]}}) + "\n"

    path.parent.mkdir(parents=True)
    with path.open("w") as file:
        file.write(line("user", {"type": "tool_result", "content": "x" * 15_000_000}))
        for call in count():
            if call % CALLS_A_TURN == 0:
                if file.tell() >= megabytes * 10**6:
                    return line("user", {"type": "text", "text": "One more request"})
                file.write(line("user", {"type": "text", "text": f"Request {call}"}))
            use = {"type": "tool_use", "id": f"t{call}", "name": "Bash"}
            file.write(line("assistant", use | {"input": {"command": f"grep -rn {call} src"}}))
            result = {"type": "tool_result", "tool_use_id": f"t{call}", "content": output}
            file.write(line("user", result))
    return None


def measure(environment):
    """Peaks are the kernel's high-water marks, so Postgres's include its shared buffers."""
    services = json.loads(oko(environment, "services", "status", "--json"))
    began, peaks = time.monotonic(), Counter()
    command = subprocess.Popen(
        [OKO, "run", "--no-judge", "--json"], env=environment, stdout=subprocess.PIPE
    )
    roots = {"command": command.pid, "postgres": services["postgres"]["pid"]}
    while command.poll() is None:
        for name, pid in roots.items():
            with suppress(psutil.Error, OSError, IndexError):
                peaks[name] = max(peaks[name], high_water(pid))
                for child in psutil.Process(pid).children():
                    kind = "worker" if name == "command" else name
                    peaks[kind] = max(peaks[kind], high_water(child.pid))
        time.sleep(0.05)
    events = json.load(command.stdout)["intake"]["events"]
    return f"{events:,} new events in {time.monotonic() - began:.0f} s; peak MB {dict(peaks)}"


def high_water(pid):
    kibibytes = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return round(int(kibibytes) * 1024 / 10**6)


def oko(environment, *arguments):
    return subprocess.check_output([OKO, *arguments], env=environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=850)
    parser.add_argument("--result-bytes", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        environment = {"PATH": os.environ["PATH"], "HOME": home, "OKO_HOME": f"{home}/oko"}
        environment["OKO_CACHE_DIR"] = CACHE
        path = Path(home, ".claude/projects/shop/large.jsonl")
        next_line = write_session(path, options.megabytes, options.result_bytes)
        try:
            oko(environment, "status")
            print("first read:", measure(environment), flush=True)
            with path.open("a") as file:
                file.write(next_line)
            print("after one more line:", measure(environment))
        finally:
            oko(environment, "services", "stop")


if __name__ == "__main__":
    main()
