"""`oko run` and `oko demo`."""

import shlex

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli.options import detach_option, filter_options, json_option
from oko_api.cli.output import say, show
from oko_api.filters import Filters


@click.command()
@filter_options
@click.option("--no-judge", is_flag=True, help="Index and queue only; ask no model.")
@detach_option
@json_option
def run(filters: Filters, no_judge: bool, detach: bool, as_json: bool) -> None:
    """Index your transcripts, judge what is new, and report the findings."""
    from oko_api.cli.passing import carry_out
    from oko_api.cli.reports import print_run
    from oko_api.operations import run as operation

    order = operation.run_order(filters, judge=not no_judge)
    carry_out(operation.run, order, print_run, as_json=as_json, detached=detach)


@click.command()
@json_option
def demo(as_json: bool) -> None:
    """Run on a few made-up sessions, in a home of their own."""
    from oko_api.cli.passing import progress_bar
    from oko_api.cli.reports import print_run
    from oko_api.operations import demo as operation

    settings = Settings.read()
    with progress_bar() as on_progress:
        report = operation.demo(settings, on_progress)
    show(report, as_json, print_run)
    if not as_json:
        home = shlex.quote(str(settings.demo_home))
        say(f"\nThese sessions are made up. To look around: OKO_HOME={home} oko sessions list")
    if report.refusal:
        raise Refusal(report.refusal)
