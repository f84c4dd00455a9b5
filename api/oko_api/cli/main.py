"""The entry point: the command tree, and the turning of expected failures into messages."""

import atexit
import gc
import signal
import sys

import click

from oko.refusals import Refusal
from oko_api.cli import (
    asks,
    blockers,
    catalogue,
    charges,
    defects,
    evaluation,
    evidence,
    fleet,
    gateway,
    instructions,
    judgments,
    lake,
    model_service,
    one_offs,
    products,
    reflection,
    rulings,
    run,
    scorecards,
    shapes,
    snapshot,
    tasks,
)
from oko_api.cli.output import complain


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="oko")
def oko() -> None:
    """Turns coding-agent transcripts into facts, each locked to a quote.

    Start with `oko demo`, then `oko run`.
    """


for command in (
    run.run,
    run.demo,
    defects.defects,
    shapes.shapes,
    products.products,
    blockers.blockers,
    instructions.instructions,
    charges.charges,
    scorecards.scorecard,
    catalogue.sessions,
    catalogue.messages,
    tasks.tasks,
    reflection.reflection,
    asks.asks,
    rulings.rulings,
    one_offs.index,
    one_offs.oneoff,
    snapshot.stats,
    snapshot.frustration,
    evidence.evidence,
    judgments.judgments,
    lake.lake,
    model_service.model_service,
    gateway.gateway,
    gateway.brama,
    evaluation.evaluate,
    fleet.status,
    fleet.passes,
    fleet.workers,
    fleet.services,
):
    oko.add_command(command)


def main() -> None:
    # A terminated command cleans up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Collecting while modules load, and again at exit, took a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        oko()
    except Exception as error:
        cause = _expected(error)
        if cause is None:
            raise
        complain(cause)
        sys.exit(1)


def _expected(error: Exception) -> str | None:
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    # By name, since importing the drivers here would slow every command down.
    for kind in type(error).__mro__:
        library = kind.__module__.partition(".")[0]
        if (library, kind.__name__) == ("psycopg", "Error"):
            return f"the database refused: {error}; `oko services status` shows which one Oko uses"
        if (library, kind.__name__) == ("redis", "RedisError"):
            return f"Redis refused: {error}; `oko services status` shows which one Oko uses"
    return None
