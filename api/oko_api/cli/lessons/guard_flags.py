"""The three flags that give a guard."""

from functools import wraps
from typing import Any

import click

from oko.guards.guard import CHECK_BEFORE_FINISH, KINDS, PROTECT, STOP_COMMAND, checked, flag_of
from oko_api.cli.options import Command
from oko_api.cli.values import Text

_FLAGS = {
    STOP_COMMAND: ("COMMAND", 'Stop this command, such as "git branch -D".'),
    PROTECT: ("GLOB", "Stop edits to these paths."),
    CHECK_BEFORE_FINISH: (
        "COMMAND",
        "Hold a finish back, once, if this has not passed since an edit.",
    ),
}


def guard_flags(command: Command) -> Command:
    """Gives the command the three flags as one `guard` argument, which is None without any."""

    @wraps(command)
    def with_guard(**others: Any) -> None:
        given = [(kind, pattern) for kind in KINDS for pattern in others.pop(kind)]
        if len(given) > 1:
            raise click.UsageError(f"give one guard: {', or '.join(map(flag_of, KINDS))}")
        command(guard=checked(*given[0]) if given else None, **others)

    flagged: Command = with_guard
    for kind, (metavar, meaning) in reversed(_FLAGS.items()):
        # With `multiple`, a second use is refused where it would silently replace the first.
        option = click.option(
            flag_of(kind), type=Text(), metavar=metavar, multiple=True, help=meaning
        )
        flagged = option(flagged)
    return flagged
