"""The entry point: the command tree, and the turning of expected failures into messages."""

import atexit
import gc
import signal
import sys
from pkgutil import resolve_name

import click

from oko_api.cli.output import complain
from oko_api.failures import expected_cause

# Each command's module and name there. Loading them all would be most of a short command's time.
_COMMANDS = {
    "run": "run:run",
    "demo": "run:demo",
    "serve": "serve:serve",
    "defects": "defects:defects",
    "shapes": "shapes:shapes",
    "products": "products:products",
    "blockers": "blockers:blockers",
    "instructions": "instructions:instructions",
    "charges": "charges:charges",
    "scorecard": "scorecards:scorecard",
    "sessions": "catalogue:sessions",
    "messages": "catalogue:messages",
    "tasks": "tasks:tasks",
    "reflection": "reflection:reflection",
    "asks": "asks:asks",
    "rulings": "rulings:rulings",
    "index": "one_offs:index",
    "oneoff": "one_offs:oneoff",
    "stats": "snapshot:stats",
    "frustration": "snapshot:frustration",
    "evidence": "evidence:evidence",
    "judgments": "judgments:judgments",
    "lake": "lake:lake",
    "model-service": "model_service:model_service",
    "gateway": "gateway:gateway",
    "brama": "gateway:brama",
    "eval": "evaluation:evaluate",
    "status": "status:status",
    "metrics": "status:metrics",
    "doctor": "status:doctor",
    "passes": "fleet:passes",
    "workers": "fleet:workers",
    "routines": "routines:routines",
    "services": "services:services",
    "backup": "services:backup",
    "restore": "services:restore",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(f"oko_api.cli.{_COMMANDS[cmd_name]}") if cmd_name in _COMMANDS else None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="oko")
def oko() -> None:
    """Turns coding-agent transcripts into facts, each locked to a quote.

    Start with `oko demo`, then `oko run`.
    """


def main() -> None:
    # A terminated command cleans up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Collecting while modules load, and again at exit, took a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        oko()
    except Exception as error:
        cause = expected_cause(error)
        if cause is None:
            raise
        complain(cause)
        sys.exit(1)
