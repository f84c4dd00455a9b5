"""`oko status`, `oko passes`, `oko workers` and `oko services`."""

from __future__ import annotations

import logging
import signal
import threading
from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli.options import Text, json_option, limit_option
from oko_api.cli.output import cell, facts, say, show, table

if TYPE_CHECKING:
    from oko_api.operations.passes import PassDetail
    from oko_api.operations.services import ServicesReport
    from oko_api.operations.status import JudgeStatus, Status
    from oko_store.passes import Pass


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the queues, what has been judged, the judge's health and the workers."""
    from oko_api.operations import status as operation

    show(operation.status(Settings.read()), as_json, _print_status)


@click.group()
def passes() -> None:
    """Requests for work, past and present."""


@passes.command("list")
@limit_option
@json_option
def list_passes(limit: int | None, as_json: bool) -> None:
    """List passes, newest first."""
    from oko_api.operations import passes as operation

    show(operation.list_passes(Settings.read(), limit), as_json, _print_passes)


@passes.command("show")
@click.argument("name", metavar="PASS", type=Text())
@json_option
def show_pass(name: str, as_json: bool) -> None:
    """Show a pass's stages, jobs and failures."""
    from oko_api.operations import passes as operation

    show(operation.show_pass(Settings.read(), name), as_json, _print_pass)


@passes.command("cancel")
@click.argument("name", metavar="PASS", type=Text())
@json_option
def cancel_pass(name: str, as_json: bool) -> None:
    """Stop a pass. Calls in flight finish, and what was judged is kept."""
    from oko_api.operations import passes as operation

    show(operation.cancel_pass(Settings.read(), name), as_json, _print_pass)


@click.group()
def workers() -> None:
    """The processes that do the work."""


@workers.command("run")
@click.option("--processes", type=click.IntRange(1, 64), default=2, show_default=True, metavar="N")
@click.option(
    "--threads",
    type=click.IntRange(1, 256),
    default=32,
    show_default=True,
    metavar="N",
    help="Judge jobs that each process takes at once.",
)
def run_workers(processes: int, threads: int) -> None:
    """Run workers until stopped, replacing any that dies.

    Ctrl-C or SIGTERM lets the calls in flight finish; a second one does not wait.
    """
    from oko_api.operations import workers as operation

    logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(message)s")
    logging.getLogger("oko").setLevel(logging.INFO)
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        # Setting it here could deadlock, if the signal lands inside its `wait`.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    operation.run_workers(Settings.read(), processes, threads, stop)


@click.group()
def services() -> None:
    """Oko's own Postgres and Redis, which start when they are first needed."""


@services.command("status")
@json_option
def services_status(as_json: bool) -> None:
    """Show whether they are running, and where. Starts nothing."""
    from oko_api.operations import services as operation

    show(operation.services_status(Settings.read()), as_json, _print_services)


@services.command("stop")
@json_option
def stop_services(as_json: bool) -> None:
    """Stop them. Nothing is lost, and the next command starts them again."""
    from oko_api.operations import services as operation

    show(operation.stop_services(Settings.read()), as_json, _print_services)


def _print_status(found: Status) -> None:
    from oko_api.cli.cost import print_usage
    from oko_api.cli.coverage import print_coverage

    depths = [(name, d.pending, d.running, _age(d.oldest_age)) for name, d in found.queues.items()]
    table(("queue", "pending", "running", "oldest"), depths, empty="")
    say()
    print_coverage(found.coverage)
    say()
    print_judge(found.judge)
    print_usage(found.usage)
    say(f"Workers: {len(found.workers) or 'none; commands run their own'}", bold=True)
    for worker in found.workers:
        takes = ", ".join(route.partition(".")[0] for route in worker.routes) or "stopping"
        say(f"  process {worker.pid} on {worker.host}: {takes}")


def print_judge(judge: JudgeStatus) -> None:
    unchosen = judge.declaration_refusal or "none; choose one with `oko model-service`"
    say(f"Judge: {judge.chosen or unchosen}", bold=True)
    if judge.observed_at:
        outcome = "answered" if judge.healthy else f"failed: {cell(judge.refusal)}"
        say(f"  {cell(judge.observed_at)}, {judge.service} {outcome}")


def _age(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    size, unit = next(
        (size, unit)
        for size, unit in ((86_400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
        if seconds >= size or size == 1
    )
    return counted(int(seconds // size), unit)


def _print_passes(found: list[Pass]) -> None:
    table(
        ("id", "command", "state", "stage", "started", "refusal"),
        ((p.id, p.command, p.state, p.stage, p.started_at, p.refusal) for p in found),
        empty="No passes yet. `oko run` starts one.",
    )


def _print_pass(work: PassDetail) -> None:
    facts(
        {
            work.id: f"oko {work.command}",
            "state": work.state,
            "session": work.session_key,
            "product": work.product,
            "since": work.since,
            "judge": work.service,
            "started": work.started_at,
            "ended": work.ended_at,
            "refusal": work.refusal,
        }
    )
    for stage, counts in work.jobs.items():
        say(
            f"{stage}: " + (", ".join(f"{n:,} {state}" for state, n in counts.items()) or "no jobs")
        )
    for failure in work.failures:
        say(f"  {failure.kind} {cell(failure.subject)}: {cell(failure.cause)}", dim=True)


def _print_services(report: ServicesReport) -> None:
    for name, service in vars(report).items():
        if not service.embedded:
            variable = "OKO_DATABASE_URL" if name == "postgres" else "OKO_REDIS_URL"
            say(f"{name}: the outside service that {variable} names")
        elif service.running:
            say(f"{name}: running as process {service.pid} at {service.url}")
        else:
            say(f"{name}: stopped")
