"""The fault run: each seed must end with the registers of a run without faults.

python benchmarks/faults.py [--messages 5000] [--seeds 1 2 3]
"""

import argparse
import sys
import time

from bench import scratch

from support.faults import differences, registers_after
from support.model_server import ModelServer


def run(messages, seed):
    server, began = ModelServer(), time.monotonic()
    with scratch() as oko:
        registers, faults = registers_after(oko, server, messages, seed)
    server.close()
    print(f"seed {seed}: {time.monotonic() - began:.0f} s, {dict(faults)}", flush=True)
    return registers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=5000)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 11))
    options = parser.parse_args()
    clean, failed = run(options.messages, None), False
    print({name: len(rows) for name, rows in clean.items()})
    for seed in options.seeds:
        different = differences(clean, run(options.messages, seed))
        print(f"  DIFFERENT: {different}" if different else "  equal", flush=True)
        failed |= bool(different)
    sys.exit(failed)


if __name__ == "__main__":
    main()
