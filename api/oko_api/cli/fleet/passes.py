"""`oko passes` and `oko workers`."""

from __future__ import annotations

import signal
import threading
from contextlib import ExitStack
from datetime import datetime
from typing import TYPE_CHECKING

import click

from oko.labels import QUEUES
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.judging.coverage import print_usage
from oko_api.cli.output import JsonGroup, cell, facts, say, show, table
from oko_api.cli.values import Count, Text
from oko_api.operations import fleet as operations
from oko_workers.logs import start_logging

if TYPE_CHECKING:
    from oko_store.fleet.passes import Pass

PROCESSES, THREADS = 2, 32


@click.group(cls=JsonGroup)
def passes() -> None:
    """Requests for work, past and present."""


@passes.command("list")
@options.until
@options.limit
def list_passes(until: datetime | None, limit: int | None) -> None:
    """List passes, newest first."""
    show(operations.listing.list_passes(Settings.read(), limit, until=until), _print_passes)


@passes.command("show")
@click.argument("name", metavar="PASS", type=Text())
def show_pass(name: str) -> None:
    """Show a pass's stages, jobs and failures."""
    show(operations.passes.show_pass(Settings.read(), name), print_pass)


@passes.command("cancel")
@click.argument("name", metavar="PASS", type=Text())
def cancel_pass(name: str) -> None:
    """Stop a pass. Calls in flight finish, and what was judged is kept."""
    show(operations.passes.cancel_pass(Settings.read(), name), print_pass)


@click.group(cls=JsonGroup)
def workers() -> None:
    """The processes that do the work."""


@workers.command("run", cls=click.Command)
@click.option("--processes", type=Count(1, 64), default=PROCESSES, show_default=True)
@click.option(
    "--threads",
    type=Count(1, 256),
    default=THREADS,
    show_default=True,
    help="Judge jobs that each process takes at once.",
)
@click.option(
    "--queue",
    "queues",
    type=click.Choice(QUEUES),
    multiple=True,
    help="Take only this queue; can be repeated.",
)
@click.option("--metrics-port", type=Count(1, 65535), help="Serve Prometheus metrics.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, metavar="ADDRESS")
def run_workers(
    processes: int,
    threads: int,
    queues: tuple[str, ...],
    metrics_port: int | None,
    metrics_host: str,
) -> None:
    """Run workers and routines until stopped, replacing any worker that dies.

    Ctrl-C or SIGTERM lets the calls in flight finish; a second one does not wait.
    """
    start_logging()
    settings = Settings.read()
    with ExitStack() as serving:
        if metrics_port:
            serving.enter_context(
                operations.metrics.serving_metrics(settings, metrics_host, metrics_port)
            )
        operations.workers.run_workers(settings, processes, threads, queues, stop_on_signal())


@workers.command("check")
def check_workers() -> None:
    """Exit 1 unless a worker on this host is alive, as a health check needs."""
    found = operations.status.local_workers(Settings.read())
    show(found, lambda _: say(f"{counted(len(found), 'worker')} on this host"))
    if not found:
        raise Refusal("no worker on this host is alive; `oko workers run` starts some")


def stop_on_signal() -> threading.Event:
    """Returns an event that the first Ctrl-C or SIGTERM sets. A second one interrupts."""
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        # Setting it here could deadlock, if the signal lands inside its `wait`.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    return stop


def _print_passes(found: list[Pass]) -> None:
    table(
        ("id", "command", "state", "stage", "started", "refusal"),
        ((p.id, p.command, p.state, p.stage, p.started_at, p.refusal) for p in found),
        empty="No passes yet. `oko run` starts one.",
    )


def print_pass(work: operations.passes.PassDetail) -> None:
    facts(
        {
            work.id: f"oko {work.command}",
            "routine": work.routine,
            "state": work.state,
            "stage": work.stage,
            "session": work.session_key,
            "repository": work.product,
            "since": work.since,
            "judge": work.service,
            "started": work.started_at,
            "ended": work.ended_at,
            "refusal": work.refusal or work.not_asked,
            "waiting because": work.waiting_because,
        }
    )
    for stage, counts in work.jobs.items():
        say(
            f"{stage}: " + (", ".join(f"{n:,} {state}" for state, n in counts.items()) or "no jobs")
        )
    for failure in work.failures:
        say(f"  {failure.kind} {cell(failure.subject)}: {cell(failure.cause)}", dim=True)
    if work.usage:
        say("Asked:")
        print_usage(work.usage)
