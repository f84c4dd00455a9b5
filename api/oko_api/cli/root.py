"""The command tree, and the turning of expected failures into messages."""

import atexit
import gc
import signal
import sys
from pkgutil import resolve_name
from typing import Any

import click

from oko.refusals import Refusal
from oko_api.cli.contents import EVERYDAY, GROUPS, LINES, PLACES
from oko_api.cli.examples import examples_of, with_examples
from oko_api.failures import expected_cause

_SHOWS_ALL = "oko.shows_all"


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in PLACES:
            return None
        return with_examples(resolve_name(f"oko_api.cli.{PLACES[cmd_name]}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        """Explains an interruption, of which click would say only "Aborted!"."""
        arguments = list(ctx.args)
        try:
            return super().invoke(ctx)
        except click.Abort:
            outcome = ["stopped at its prompt, and did nothing further"]
        except KeyboardInterrupt as interrupt:
            # The code that was interrupted can add what it alone knows, with `add_note`.
            notes = getattr(interrupt, "__notes__", [])
            outcome = ["was interrupted", *(notes or ["what it had finished is kept"])]
        if sys.stderr.isatty():
            click.echo(err=True)  # ends the line of the terminal's ^C
        said = "; ".join([*outcome, "run it again to go on"])
        raise Refusal(f"`{self._command_name(ctx, arguments)}` {said}")

    def _command_name(self, ctx: click.Context, arguments: list[str]) -> str:
        """Returns the words that name the running command, without its arguments."""
        words = ["oko"]
        command: click.Command | None = self
        for word in (ctx.invoked_subcommand or "", *arguments):
            command = command.get_command(ctx, word) if isinstance(command, click.Group) else None
            if command is None:
                break
            words.append(word)
        return " ".join(words)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shows_all = ctx.meta.get(_SHOWS_ALL, False)
        groups = GROUPS if shows_all else EVERYDAY
        width = max(len(name) for names in groups.values() for name in names)
        for heading, names in groups.items():
            with formatter.section(heading):
                for name in names:
                    formatter.write(f"  {name:{width}}  {LINES[name]}\n")
                    if not shows_all:
                        formatter.write(f"  {'':{width}}    $ {examples_of(name)[0]}\n")


def _help_all(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given and not context.resilient_parsing:
        context.meta[_SHOWS_ALL] = True
        click.echo(context.get_help())
        context.exit()


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="`oko --help-all` lists every command, and `oko COMMAND --help` explains one.",
)
@click.version_option(package_name="oko")
@click.option(
    "--help-all",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_help_all,
    help="List every command and exit.",
)
def oko() -> None:
    """Shows what your coding agents left undone or got wrong, with quotes."""


def run_command() -> None:
    # A terminated command cleans up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Collecting while modules load, and again at exit, took a third of a short command's time.
    # The imports of `oko run` make about 130,000 objects.
    gc.set_threshold(300_000)
    atexit.register(gc.freeze)
    try:
        oko()
    except Exception as error:
        from oko_api.cli.output import complain

        cause = expected_cause(error)
        if cause is None:
            raise
        complain(cause)
        sys.exit(1)
