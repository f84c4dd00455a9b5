"""`oko demo`."""

from __future__ import annotations

import shlex

import click

from oko.settings import Settings
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.output import JsonCommand, note, say, show
from oko_api.cli.reports.run_report import print_run
from oko_api.operations import fleet as operations


@click.command(cls=JsonCommand)
def demo() -> None:
    """Run on a few made-up sessions, in a home of their own.

    It asks the chosen model service, or else the embedded judge, which it first downloads.
    """
    settings = Settings.read()
    with progress_bar() as on_progress:
        report = operations.demo.demo(settings, note, on_progress)
    show(report, lambda _: _print_demo(report, settings), refusal=report.refusal)


def _print_demo(report: operations.run.RunReport, settings: Settings) -> None:
    print_run(report)
    home = shlex.quote(str(settings.demo_home))
    say(f"\nThese sessions are made up. To look around: OKO_HOME={home} oko serve --open")
