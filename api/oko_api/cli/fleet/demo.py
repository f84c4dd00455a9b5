"""`oko demo`."""

from __future__ import annotations

import shlex

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.lessons.preferences import print_preferences
from oko_api.cli.output import JsonCommand, chosen_form, note, say, say_verbatim, show
from oko_api.cli.reports.run_report import print_run
from oko_api.operations import fleet as operations


@click.command(cls=JsonCommand)
@click.option(
    "--recorded", is_flag=True, help="Replay a strong model's recorded answers; ask no model."
)
def demo(recorded: bool) -> None:
    """Run on a few made-up sessions, in a home of their own.

    Without --recorded it asks the chosen model service, or else the embedded judge, which it
    first downloads.
    """
    settings = Settings.read()
    if recorded and chosen_form() == "text":
        say("Recorded answers: no model is asked, and it costs nothing.", bold=True)
        say("A strong model gave them about four made-up sessions. Oko replays them through its")
        say("workers, and checks every quote against the transcript, as in any run.\n")
    with progress_bar() as on_progress:
        if recorded:
            report = operations.demo.replay(settings, on_progress)
        else:
            report = operations.demo.demo(settings, note, on_progress)
    show(report, lambda _: _print_demo(report, settings), refusal=report.refusal)


def _print_demo(report: operations.demo.DemoReport, settings: Settings) -> None:
    print_run(report)
    if report.preferences:
        say(f"\n{counted(len(report.preferences), 'standing preference')}", bold=True)
        print_preferences(report.preferences)
    home = shlex.quote(str(settings.demo_home))
    say_verbatim(f"\nThese sessions are made up. To look around: OKO_HOME={home} oko serve --open")
    say("`oko setup` judges your own.")
