"""Commands on 100,000 judged messages in 10,000 sessions.

python benchmarks/large_store.py [--keep FOLDER]
"""

import argparse
import statistics
from datetime import timedelta

from bench import measure, scratch

from support.histories import write_history
from support.model_server import ModelServer
from support.transcripts import LONG_AGO

MESSAGES, ROUNDS = 100_000, 9
LISTS = ("messages", "sessions", "tasks", "defects", "shapes", "reflection", "oneoff", "passes")
# The history's last week.
SINCE, UNTIL = (f"{LONG_AGO + timedelta(days=days):%Y-%m-%d}" for days in (358, 365))
OTHERS = (
    ("--help",),
    ("status",),
    ("report", "--since", SINCE, "--until", UNTIL),
    ("report", "--line"),
    ("tasks", "list", "--open", "--limit", 50),
    *(("search", words) for words in ("order", "absent", '"order the"')),
    ("run",),
)

# These are most of the calls. Complaints, reviews and shapes are left to real passes.
_READ_IN_BULK = """
    WITH judged AS (
        INSERT INTO judgments (subject_id, fingerprint, version, label, details, author, service)
        SELECT q.id, q.fingerprint, 1,
               CASE left(e.text, 6) WHEN 'Rather' THEN 'steering'
                                    WHEN 'Thanks' THEN 'acknowledgement' ELSE 'task' END,
               '{"frustrated": false}', 'bulk', 'bulk'
        FROM subjects q JOIN messages m ON m.id = q.message_id JOIN events e ON e.id = m.event_id
        WHERE question = 'reading' AND judgment_id IS NULL AND e.text NOT LIKE 'That is wrong%'
        RETURNING id, subject_id, outcome_of(label, details) AS outcome
    ), current AS (
        UPDATE subjects q SET judgment_id = j.id, settled_id = j.id, outcome = j.outcome
        FROM judged j WHERE q.id = j.subject_id
        RETURNING q.id, j.id AS judgment, q.message_id, q.question
    ), paid AS (
        INSERT INTO calls (subject_id, judgment_id, job_id, question, url, sent_before, sent_after,
                           answered, input_tokens, output_tokens, estimated)
        SELECT id, judgment, 0, question, '', '{', repeat(md5(message_id), 30), '', 900, 50, false
        FROM current)
    INSERT INTO citations SELECT judgment, e.id, 0, e.text
    FROM current JOIN messages m ON m.id = message_id JOIN events e ON e.id = m.event_id
"""


def fill(oko, server):
    oko.choose(server)
    if oko.sql("SELECT count(*) FROM messages") >= [(MESSAGES,)]:
        return
    write_history(oko.user_home, MESSAGES, messages_a_session=10)
    print("indexing:", measure(oko, "run", "--no-judge"), flush=True)
    oko.sql(_READ_IN_BULK)
    oko.sql("ANALYZE")
    oko("tasks", "read", timeout=3600, OKO_JUDGE_CONCURRENCY=32)
    print("deriving:", measure(oko, "tasks", "derive", "--all", "--write"), flush=True)
    oko.sql("ANALYZE")
    print("the rest:", measure(oko, "run", OKO_JUDGE_CONCURRENCY=32), flush=True)
    oko.sql("VACUUM ANALYZE")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", help="A folder to build the store in, or to find it in.")
    server = ModelServer()
    with scratch(parser.parse_args().keep) as oko:
        fill(oko, server)
        server.calls.clear()
        pages = ((name, "list", "--limit", 50) for name in LISTS)
        times = {command: [] for command in (*pages, *OTHERS)}
        # In rounds, so that a slow spell of the machine does not fall on one command.
        for _ in range(ROUNDS):
            for command, own in times.items():
                own.append(measure(oko, *command).wall)
        for command, own in times.items():
            spread = f"{min(own):.2f} to {max(own):.2f}"
            print(f"{statistics.median(own):.2f} s ({spread})  oko", *command)
        print(f"model calls: {len(server.calls)}")


if __name__ == "__main__":
    main()
