"""`oko status`, `oko metrics` and `oko doctor`."""

from __future__ import annotations

import sys
import time
from contextlib import suppress

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import duration
from oko_api.cli.judging.coverage import print_coverage, print_usage
from oko_api.cli.output import JsonCommand, cell, complain, say, say_verbatim, show, table
from oko_api.failures import expected_cause
from oko_api.operations import fleet as operations
from oko_api.wording import queue_words

_WATCH_SECONDS = 2


@click.command(cls=JsonCommand)
@click.option("--watch", is_flag=True, help="Show it anew every two seconds, until Ctrl-C.")
def status(watch: bool) -> None:
    """Show the queues, what has been judged, the judge's health and the workers."""
    settings = Settings.read()
    show(operations.status.status(settings), _print_status)
    with suppress(KeyboardInterrupt):
        while watch:
            time.sleep(_WATCH_SECONDS)
            try:
                found = operations.status.status(settings)
            except Exception as error:  # an outage is when it is most watched
                if (cause := expected_cause(error)) is None:
                    raise
                complain(cause)
                continue
            if sys.stdout.isatty():
                click.clear()
            show(found, _print_status)


@click.command()
def metrics() -> None:
    """Print the fleet's metrics, in Prometheus's text format."""
    say_verbatim(operations.metrics.metrics_text(Settings.read()).rstrip())


@click.command(cls=JsonCommand)
def doctor() -> None:
    """Check the services, sources and model, and say how to fix each fault."""
    found = operations.doctor.diagnose(Settings.read())
    show(found, _print_diagnosis)
    if failed := [check.name for check in found.checks if check.state == "failed"]:
        raise Refusal(f"these checks failed: {', '.join(failed)}")


def _print_diagnosis(found: operations.doctor.Diagnosis) -> None:
    for check in found.checks:
        say(f"{check.state:8} {check.name}: {cell(check.detail)}", bold=check.state == "failed")
        if check.mend:
            say(f"{'':8} Mend: {cell(check.mend)}")


def _print_status(found: operations.status.Status) -> None:
    depths = (
        (
            queue_words(name),
            d.pending,
            d.running,
            duration(d.oldest_age),
            f"{d.per_minute:g}",
            duration(d.seconds_left),
        )
        for name, d in found.queues.items()
    )
    table(("work", "waiting", "running", "oldest", "a minute", "time left"), depths, empty="")
    say()
    print_coverage(found.coverage)
    say()
    print_judge(found.judge)
    print_usage(found.usage)
    say(f"Workers: {len(found.workers) or 'none; commands run their own'}", bold=True)
    for worker in found.workers:
        queues = (route.partition(".")[0] for route in worker.routes)
        takes = ", ".join(map(queue_words, queues)) or "stopping"
        say(f"  process {worker.pid} on {worker.host}: {takes}")


def print_judge(judge: operations.status.JudgeStatus) -> None:
    unchosen = judge.declaration_refusal or "none; `oko setup` or `oko model-service` chooses one"
    say(f"Judge: {judge.chosen or unchosen}", bold=True)
    if judge.observed_at:
        outcome = "answered" if judge.healthy else f"failed: {cell(judge.refusal)}"
        say(f"  {cell(judge.observed_at)}, {judge.service} {outcome}")
