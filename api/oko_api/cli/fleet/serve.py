"""`oko serve`."""

import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager

import click

from oko.model.origins import is_loopback
from oko.settings import Settings
from oko_api.cli.fleet.passes import PROCESSES, THREADS, stop_on_signal
from oko_api.cli.output import note, say
from oko_api.cli.values import Count, Words
from oko_api.operations import fleet as operations
from oko_workers.logs import start_logging

_START_SECONDS = 20


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, type=Words(), metavar="ADDRESS")
@click.option(
    "--port",
    default=7717,
    show_default=True,
    type=Count(0, 65535),
    help="0 takes any free one.",
)
@click.option("--open", "opens", is_flag=True, help="Open it in your browser.")
@click.option("--no-workers", is_flag=True, help="Run no workers and no routines.")
def serve(host: str, port: int, opens: bool, no_workers: bool) -> None:
    """Serve the web view and the HTTP API, with workers and routines, until stopped."""
    from oko_api.serving import Server

    start_logging()
    settings, stop = Settings.read(), stop_on_signal()
    server = Server(settings, host, port)
    if not is_loopback(f"//[{host}]" if ":" in host else f"//{host}"):
        note(f"{host} is not loopback, and this is plain HTTP: put a TLS proxy in front of it")

    @contextmanager
    def announced() -> Iterator[None]:
        if not no_workers:
            _await_workers(settings, stop)
        with server.running():
            say(server.link(server.access.token))
            if opens:
                link = server.link(server.access.one_time_token())
                threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
            yield

    if no_workers:
        with announced():
            stop.wait()
    else:
        operations.workers.run_workers(settings, PROCESSES, THREADS, (), stop, announced())


def _await_workers(settings: Settings, stop: threading.Event) -> None:
    """Waits until a worker is up, since a pass asked for before that would be refused."""
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and not stop.wait(0.1):
        if any(worker.standing for worker in operations.status.local_workers(settings)):
            return
