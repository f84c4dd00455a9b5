"""What, in the user's own settings, keeps an installed plugin from working as it should."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from oko.connecting.connection import Connection
from oko.connecting.plugin import ID
from oko.connecting.settings_files import read, value_at
from oko.fields import fields_of, text_of
from oko.products import is_checkout
from oko.refusals import Refusal

_BY_HAND = re.compile(r"""(?<![\w.-])oko['"]?\s+(brief|hook)\b""")


def cautions(connection: Connection, events: Iterable[str], directory: Path) -> list[str]:
    """Returns each cause with its next step. `directory` is where a project's hooks are sought."""
    program, found = connection.program, []
    settings = read(connection.settings_file)
    keys, off = program.hooks_off
    if value_at(settings, keys) is off:
        found.append(
            f"{program.title} runs no hook, so there is no brief and no guard; "
            f"take {'.'.join(keys)} out of {connection.settings_file}"
        )
    if program.trust_at and not _are_trusted(value_at(settings, program.trust_at), events):
        found.append(
            f"{program.title} skips Oko's hooks until you trust them; "
            f"start `{connection.runtime}`, type /hooks, and trust each hook of {ID}"
        )
    return found + [
        f"{path} has a hook that runs `oko {command}`, so the agent gets the brief twice; "
        "delete that hook"
        for path, command in dict(_hooks_by_hand(connection, directory)).items()
    ]


def _are_trusted(states: object, events: Iterable[str]) -> bool:
    names = (re.sub("(?<=.)(?=[A-Z])", "_", event).lower() for event in events)
    records = (fields_of(value_at(states, (f"{ID}:hooks/hooks.json:{n}:0:0",))) for n in names)
    return all(each.get("trusted_hash") and each.get("enabled", True) for each in records)


def _hooks_by_hand(connection: Connection, directory: Path) -> Iterator[tuple[Path, str]]:
    program = connection.program
    above = filter(is_checkout, (directory, *directory.parents))
    projects = (each / program.default_folder for each in (directory, next(above, directory)))
    for folder in (connection.program_folder, *projects):
        for path in (folder / name for name in program.hook_files):
            with suppress(Refusal):  # the program cannot read it either
                for command in _commands_in(value_at(read(path), ("hooks", "SessionStart"))):
                    if match := _BY_HAND.search(command):
                        yield path, match[1]


def _commands_in(hooks: object) -> Iterator[str]:
    for each in hooks if isinstance(hooks, list) else ():
        yield text_of(fields_of(each).get("command"))
        yield from _commands_in(fields_of(each).get("hooks"))
