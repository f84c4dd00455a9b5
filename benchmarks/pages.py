"""Each page on the store of `large_store.py`, with a session of 20,000 events added.

python benchmarks/pages.py [--keep FOLDER]
"""

import argparse
import statistics
import time

from bench import scratch
from large_store import ROUNDS, SINCE, UNTIL, fill

from support.model_server import ModelServer
from support.transcripts import Claude
from support.web import Served

LISTS = ("/tasks", "/messages", "/defects", "/shapes", "/reflection", "/activity", "/sessions")
OTHERS = ("/signals", "/instructions", "/executors", "/scorecard", "/model", "/fleet", "/passes")
OTHERS += ("/approvals", "/lessons", "/effects", "/triage", "/exclusions", "/asks")
OTHERS += (f"/update?since={SINCE}&until={UNTIL}",)
# Rare, in nearly every text, and a phrase of common words that no text has.
SEARCHES = ("absent", "order", "order export", '"order export"', '"order the"')


def add_long_session(oko):
    session = Claude("long", "/work/product-0")
    for turn in range(200):
        session.user(f"That is wrong, step {turn}" if turn % 50 == 49 else f"Add step {turn}")
        for call in range(49):
            session.call(f"grep -rn step{call} src", "src/orders/views.py:42: def export()\n" * 50)
        session.agent("Done. " * 100)
    session.write(oko.user_home)
    oko("run", "--session", "claude:long", timeout=900)


def addresses(served):
    [defect] = served.call("defects.list", session="claude:long", limit=1)
    [task] = served.call("tasks.list", session="claude:long", limit=1)["tasks"]
    [repair] = served.call("oneoff.list", limit=1)["findings"]
    [work] = served.call("passes.list", limit=1)
    yield from ("/", "/?product=product-3", "/?model=model-1", "/?since=2025-06-01")
    for path in LISTS:
        yield from (path, f"{path}?page=20", f"{path}?product=product-3&model=model-1")
    yield from (*OTHERS, "/sources", f"/passes/{work['id']}", "/tasks?show=unfinished")
    yield from ("/reflection?show=pending", "/messages?search=absent", "/sessions?search=absent")
    yield from (f"/search?search={words}" for words in SEARCHES)
    yield from ("/search?search=order&product=product-3", "/search?search=order&page=20")
    yield from ("/messages?search=order", "/sessions?search=order")
    yield from (f"/tasks/{task['id']}", f"/defects/{defect['id']}", f"/shapes/{defect['shapeId']}")
    for fact in (defect["id"], task["id"], defect["shapeId"], defect["messageId"], repair["id"]):
        yield f"/evidence/{fact}"
    yield from (
        "/sessions/claude:long",
        "/sessions/claude:long?first=19000",
        "/digests/claude:long",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", help="A folder to build the store in, or to find it in.")
    with scratch(parser.parse_args().keep) as oko:
        fill(oko, ModelServer())
        add_long_session(oko)
        served = Served(oko, "--no-workers")
        times = {address: [] for address in addresses(served)}
        for _ in range(ROUNDS):
            for address, own in times.items():
                began = time.perf_counter()
                served.get(address)
                own.append(1000 * (time.perf_counter() - began))
        for address, own in times.items():
            print(f"{statistics.median(own):5.0f} ms ({min(own):.0f} to {max(own):.0f})  {address}")


if __name__ == "__main__":
    main()
