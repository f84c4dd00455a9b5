"""Giving each command's help its line of `examples.txt`."""

from functools import cache
from pathlib import Path

import click

_SHOWN_FOR_A_GROUP = 2


def examples_of(path: str) -> list[str]:
    return [line for line in _all() if f"{line} ".startswith(f"oko {path} ")]


def add_examples(command: click.Command, path: str) -> click.Command:
    own = examples_of(path)[:_SHOWN_FOR_A_GROUP]
    # `\b` keeps click from wrapping the paragraph.
    command.epilog = "\n  ".join(["\b\nFor example:", *own])
    for name, inner in command.commands.items() if isinstance(command, click.Group) else ():
        add_examples(inner, f"{path} {name}")
    return command


@cache
def _all() -> list[str]:
    return Path(__file__).with_name("examples.txt").read_text("utf-8").splitlines()
