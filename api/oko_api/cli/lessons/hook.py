"""`oko hook`, for its help and completion. The entry point runs it without click."""

import click

from oko_api.hook import RUNTIMES


@click.command()
@click.option(
    "--runtime", type=click.Choice(RUNTIMES), help="Whose event it is, if not told from the event."
)
def hook(runtime: str | None) -> None:
    """Answer a hook event of Claude Code or Codex on standard input: the brief, and the guards."""
    from oko_api.hook.main import run

    run(["--runtime", runtime] if runtime else [])
