"""Reading one event and printing its answer."""

import sys


def run(runtime: str | None) -> None:
    sys.stdin.read()
