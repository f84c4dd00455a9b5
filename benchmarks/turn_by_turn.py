"""What each labelled real session costs when it is judged after every turn, against one run.

python benchmarks/turn_by_turn.py [--sessions N]
"""

import argparse
import json
from collections import Counter

from bench import CORPUS, scratch
from full_run import uncounted

from support.model_server import ModelServer


def tokens_of(server, name, line_counts):
    """Grows the file to each of these lengths, and judges it each time."""
    lines, spent = (CORPUS / name).read_bytes().splitlines(keepends=True), Counter()
    with scratch() as oko:
        oko.choose(server)
        (path := oko.user_home / name).parent.mkdir(parents=True)
        for count in line_counts:
            path.write_bytes(b"".join(lines[:count]))
            running = oko.start("run", "--json")
            for question, usage in json.loads(running.communicate()[0])["usage"].items():
                spent[question] += usage["inputTokens"]
        return spent, [message["source"]["line"] for message in oko.json("messages", "list")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, help="Only this many, the smallest first.")
    options, server = parser.parse_args(), ModelServer()
    server.script = uncounted
    labels = json.loads((CORPUS.parent / "findings.json").read_text("utf-8"))
    names = {request["file"] for request in labels["requests"]}
    totals = Counter()
    for name in sorted(names, key=lambda name: (CORPUS / name).stat().st_size)[: options.sessions]:
        once, said = tokens_of(server, name, [None])
        # Codex writes a message on two neighbouring lines.
        each, _ = tokens_of(server, name, [line - 2 for line in said[1:]] + [None])
        totals += {"once": once.total(), "each": each.total()}
        ratio = each.total() / once.total()
        print(f"{len(said)} turns: {ratio:.2f} times, {dict(each)} for {dict(once)}", flush=True)
    print(f"In all: {totals['each'] / totals['once']:.2f} times, {dict(totals)}")


if __name__ == "__main__":
    main()
