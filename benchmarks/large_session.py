"""One very large session: a digest of its last hour, indexing it, and then one more turn.

python benchmarks/large_session.py [--megabytes 500] [--digest-only]
"""

import argparse
import json
import statistics
from datetime import UTC, datetime, timedelta
from itertools import count

from bench import measure, report_of, scratch

RESULT_BYTES = 2000
CALLS_A_TURN = 50


def write_session(path, megabytes):
    output = ("src/orders/views.py:42: def export(request, columns):\n" * 100)[:RESULT_BYTES]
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--digest-only", action="store_true")
    options = parser.parse_args()
    with scratch() as oko:
        path = oko.user_home / ".claude/projects/shop/large.jsonl"
        next_line = write_session(path, options.megabytes)
        since = datetime.fromisoformat(json.loads(next_line)["timestamp"]) - timedelta(hours=1)
        digests = [
            measure(oko, "sessions", "digest", "large", "--since", since.isoformat())
            for _ in range(5)
        ]
        seconds = statistics.median(cost.wall for cost in digests)
        print(
            f"digest of {report_of(digests[0])['records']:,} records: {seconds:.2f} s", flush=True
        )
        if options.digest_only:
            return
        cost = measure(oko, "run", "--no-judge", "--json")
        print(f"first read: {report_of(cost)['intake']['events']:,} events, {cost}", flush=True)
        unchanged, grown = [], []
        for number in range(5):
            unchanged.append(measure(oko, "run", "--no-judge", "--json").wall)
            with path.open("a") as file:
                file.write(next_line.replace('"uuid": "0', f'"uuid": "{number + 1}'))
            cost = measure(oko, "run", "--no-judge", "--json")
            assert report_of(cost)["intake"]["events"] == 1
            grown.append(cost.wall)
        print(f"unchanged: {statistics.median(unchanged):.2f} s")
        print(f"after one more turn: {statistics.median(grown):.2f} s; the last: {cost}")


if __name__ == "__main__":
    main()
