"""Naming another command, under the filters that this one was given."""

import shlex

import click

from oko.text import printable
from oko_api.cli.values import typed_text

_FILTERS = {"session", "product", "here", "since", "until"}
# A list's hints name that same list, so its own filters suit them too.
_OWN_FILTERS = {"title", "forms", "noticed", "category", "without_commit"}


def filtered(command: str) -> str:
    """Returns `oko COMMAND` in backticks, with the running command's filters."""
    words: list[str] = []
    if context := click.get_current_context(silent=True):
        for option in context.command.params:
            if option.name in _FILTERS | _OWN_FILTERS:
                words += _as_given(context, option)
    return printable(f"`oko {command} {shlex.join(words)}".rstrip() + "`")


def in_product(command: str, product: str | None) -> str:
    flags = f" --product {shlex.quote(product)}" if product else ""
    return printable(f"`oko {command}{flags}`")


def _as_given(context: click.Context, option: click.Parameter) -> list[str]:
    value = typed_text(context, option) or context.params.get(option.name or "")
    if isinstance(value, bool):
        return option.opts[:1] if value else option.secondary_opts[:1]
    values = value if isinstance(value, tuple) else filter(None, [value])
    return [word for each in values for word in (option.opts[0], str(each))]
