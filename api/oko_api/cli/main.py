"""The entry point."""

import sys


def main() -> None:
    # The hook runs before each of an agent's calls, and click's exit status of 2 would block one.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"} & {*sys.argv}:
        from oko_api.hook.main import run

        run(sys.argv[2:])
    else:
        from oko_api.cli.root import run_command

        run_command()
