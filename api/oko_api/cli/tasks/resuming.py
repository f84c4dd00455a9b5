"""`oko resume`."""

from __future__ import annotations

import click

from oko.settings import Settings
from oko_api.cli.output import JsonCommand, facts, say, say_verbatim, show
from oko_api.cli.values import Text
from oko_api.operations import tasks as operations


@click.command(cls=JsonCommand)
@click.argument("task", type=Text(), metavar="TASK|DEFECT")
def resume(task: str) -> None:
    """Print what gets an agent back on a task or a defect: folder, branch, command and prompt.

    It starts nothing. Run the command, and paste the prompt.
    """
    show(operations.resuming.resume(Settings.read(), task), _print)


def _print(found: operations.resuming.Resumption) -> None:
    facts(
        {
            "agent": found.agent,
            "folder": found.folder or "not recorded",
            "branch": found.branch_words,
        }
    )
    for caution in found.cautions:
        say(caution)
    if found.command:
        say("\nRun:", bold=True)
        say_verbatim(found.command)
    say("\nPaste:", bold=True)
    say_verbatim(found.prompt)
