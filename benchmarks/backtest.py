"""Backtests over copies of the real transcripts, which must lie at ../shared/corpus.

python benchmarks/backtest.py [--calls 100000] [--hostile]
"""

import argparse
import time

from bench import CORPUS, measure, report_of, scratch

from oko.guards.acts import ACTING_TOOLS, act_of
from oko.guards.guard import Guard
from oko.guards.matching import stops

GUARDS = [
    ("--stop-command", "git commit"),
    ("--protect", "*.md"),
    ("--check-before-finish", "go test"),
]
HOSTILE = [
    "(",
    '"$(',
    "$((",
    "${",
    "`",
    "'",
    "a ",
    "a;",
    "eval ",
    "sh <<E\n$(",
    "cd a;rm b;",
    "<<E ",
]
_COUNT = "SELECT count(*) FROM events WHERE type = 'tool_call' AND lower(tool_name) = ANY(%s)"


def copy_sessions(connection, copies):
    """Each copy has its own key, times and directory. Indexing as many files takes minutes."""
    [(last,)] = connection.execute("SELECT max(id) FROM sessions")
    for copy in range(1, copies + 1):
        connection.execute(
            """
            WITH copied AS (
                INSERT INTO sessions (key, runtime, product_id, directory, active_at)
                SELECT key || %(mark)s, runtime, product_id, %(top)s || directory, active_at
                FROM sessions WHERE id <= %(last)s RETURNING id, key, directory)
            INSERT INTO events (session_id, source_id, key, at, position, line, type, sender,
                                sidechain, is_error, tool_name, call_id, text)
            SELECT c.id, source_id, e.key, at - %(copy)s * interval '1 day', position, line, type,
                   sender, sidechain, is_error, tool_name, call_id,
                   coalesce(replace(text, s.directory, c.directory), text)
            FROM copied c JOIN sessions s ON s.key || %(mark)s = c.key
            JOIN current_events e ON e.session_id = s.id
            """,
            {"mark": f"-copy{copy}", "top": f"/copy{copy}", "last": last, "copy": copy},
        )


def time_hostile_lines():
    for piece in HOSTILE:
        seconds = []
        for size in (20_000, 200_000):
            began = time.process_time()
            act = act_of("Bash", {"command": "rm a;" + piece * (size // len(piece))}, "/shop")
            assert not stops(Guard("protect", "*.md"), act)
            seconds.append(time.process_time() - began)
        print(f"{piece!r}: {seconds[0]:.2f} s for 20 kB, {seconds[1]:.2f} s for 200 kB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000, help="Commands and edits.")
    parser.add_argument("--hostile", action="store_true", help="Time the reading of odd lines.")
    options = parser.parse_args()
    if options.hostile:
        time_hostile_lines()
        return
    with scratch(HOME=CORPUS) as oko:
        oko("run", "--no-judge", timeout=900)
        with oko.database() as connection:
            [(calls,)] = connection.execute(_COUNT, (list(ACTING_TOOLS),))
            copy_sessions(connection, (options.calls - 1) // calls)
            connection.execute("ANALYZE")
            print(f"{connection.execute(_COUNT, (list(ACTING_TOOLS),)).fetchone()[0]:,} calls")
        for guard in GUARDS:
            cost = measure(oko, "lessons", "backtest", *guard, "--json")
            print(f"{' '.join(guard)}, {report_of(cost)['otherCount']:,} hits: {cost}", flush=True)


if __name__ == "__main__":
    main()
