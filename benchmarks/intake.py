"""Indexing copies of the real transcripts, which must lie at ../shared/corpus.

python benchmarks/intake.py [--megabytes 250] [--agentsview PROGRAM] [--scaling]
"""

import argparse
import tempfile
from pathlib import Path

from bench import copy_corpus, measure, measure_program, report_of, scratch


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=250)
    parser.add_argument("--agentsview", help="Its program, to run on the same files.")
    parser.add_argument("--scaling", action="store_true", help="One standing process, then two.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        size = copy_corpus(Path(home), options.megabytes)

        def say(name, cost):
            rates = f"{size / cost.wall:.1f} MB/s, {size / cost.total_cpu:.1f} MB a CPU second"
            print(f"{name}: {rates}\n  {cost}", flush=True)

        with scratch(HOME=home) as oko:
            cost = measure(oko, "run", "--no-judge", "--json")
            read = report_of(cost)["intake"]
            print(f"{size:.0f} MB: {read['files']:,} files, {read['events']:,} events")
            say("Oko", cost)
            if options.agentsview:
                own = {"AGENTSVIEW_NO_DAEMON": 1, "AGENTSVIEW_DATA_DIR": oko.folder / "peer"}
                quiet = {"AGENTSVIEW_TELEMETRY_ENABLED": 0, "AGENTSVIEW_DISABLE_UPDATE_CHECK": 1}
                environment = oko.variables(**own, **quiet)
                say("agentsview", measure_program([options.agentsview, "sync"], environment))
        for processes in (1, 2) if options.scaling else ():
            with scratch(HOME=home) as oko:
                oko.start_workers(processes)
                print(f"{processes} standing: {measure(oko, 'run', '--no-judge').wall:.2f} s")


if __name__ == "__main__":
    main()
