"""Naming another command, under the filters that this one was given."""

import shlex
from collections.abc import Container

import click

from oko.lake.naming import short_key
from oko.text import printable
from oko_api.cli.values import typed_text

# `--here` is passed on as the product that it found, to a command that lacks it.
_PASS_FILTERS = {"session", "product", "since"}
_FILTERS = _PASS_FILTERS | {"here", "until"}
# A list's hints that name that same list take its own filters too.
_OWN_FILTERS = {
    "tasks list": {"title", "part_of"},
    "defects list": {"only_open", "forms", "noticed"},
    "oneoff list": {"category", "without_commit"},
}


def filtered(command: str, *, product: str | None = None) -> str:
    """Returns a list's command in backticks, with the running command's filters.

    A `product` takes the place of the one that was given.
    """
    context = click.get_current_context(silent=True)
    running = (
        f"{context.parent.info_name} {context.info_name}" if context and context.parent else ""
    )
    names = _FILTERS | (_OWN_FILTERS.get(running, set()) if command.startswith(running) else set())
    if product:
        names -= {"product", "here"}
    elif context and context.params.get("here"):
        names -= {"product"}
    return _hint(command, names, product)


def filtered_pass(command: str) -> str:
    """`filtered` for a command that starts a pass, which always reaches to the present."""
    return _hint(command, _PASS_FILTERS)


def in_product(command: str, product: str | None = None) -> str:
    """Returns the command in backticks, for that product or else for the one that was given."""
    return _hint(command, () if product else {"product"}, product)


def session_part(session_key: str, flags: str) -> str:
    """Returns the command that prints the part of a conversation that the flags choose."""
    return f"oko sessions show {shlex.quote(short_key(session_key))} {flags}"


def nothing_indexed(things: str) -> str:
    """Returns what an empty list says. Indexing is no advice to someone who has narrowed it."""
    given = click.get_current_context().params
    if any(given.get(name) for name in (*_FILTERS, "search")):
        return f"No {things} match."
    return f"No {things}. `oko run` indexes your transcripts."


def _hint(command: str, names: Container[str], product: str | None = None) -> str:
    words = ["--product", product] if product else []
    if context := click.get_current_context(silent=True):
        for option in context.command.params:
            if option.name in names and isinstance(option, click.Option):
                words += _as_given(context, option)
    return printable(f"`oko {command} {shlex.join(words)}".rstrip() + "`")


def _as_given(context: click.Context, option: click.Option) -> list[str]:
    value = typed_text(context, option) or context.params.get(option.name or "")
    if isinstance(value, bool):
        return option.opts[:1] if value else option.secondary_opts[:1]
    values = value if isinstance(value, tuple) else filter(None, [value])
    return [word for each in values for word in (option.opts[0], str(each))]
