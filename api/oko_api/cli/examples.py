"""Giving each command's help its line of `examples.txt`."""

from copy import copy
from functools import cache
from pathlib import Path

import click

_SHOWN_FOR_A_GROUP = 2


def examples_of(path: str) -> list[str]:
    return [line for line in _all() if f"{line} ".startswith(f"oko {path} ")]


def with_examples(command: click.Command, path: str) -> click.Command:
    """Returns a copy of the command whose help ends in examples. One can stand at two paths."""
    shown = copy(command)
    # `\b` keeps click from wrapping the paragraph.
    shown.epilog = "\n  ".join(["\b\nFor example:", *examples_of(path)[:_SHOWN_FOR_A_GROUP]])
    if isinstance(shown, click.Group):
        inner = shown.commands.items()
        shown.commands = {name: with_examples(each, f"{path} {name}") for name, each in inner}
    return shown


@cache
def _all() -> list[str]:
    return Path(__file__).with_name("examples.txt").read_text("utf-8").splitlines()
