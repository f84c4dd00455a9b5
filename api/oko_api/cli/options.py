"""Options that many commands share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from oko.refusals import Refusal
from oko.text import storable
from oko.times import typed_time
from oko_api.filters import Filters, MessageName

Command = Callable[..., None]

MOST_HOURS = 24 * 365 * 100
_NAME_CHARACTERS = 300


class Text(click.ParamType[str]):
    """An argument can hold bytes that are not UTF-8, which Postgres would refuse."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return storable(value)


class Words(Text):
    """Text that must say something."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.strip():
            self.fail("it is blank", param, ctx)
        return super().convert(value.strip(), param, ctx)


class Name(Words):
    """One short line."""

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if len(name := " ".join(value.split())) > _NAME_CHARACTERS:
            self.fail(f"it is longer than {_NAME_CHARACTERS} characters", param, ctx)
        return super().convert(name, param, ctx)


class Amount(click.FloatRange):
    def __init__(self, most: float) -> None:
        super().__init__(0, most)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(amount := super().convert(value, param, ctx)):
            self.fail("it is not a number", param, ctx)
        return amount


def as_time(
    _context: click.Context, _option: click.Parameter, value: str | None
) -> datetime | None:
    try:
        return None if value is None else typed_time(value)
    except Refusal as refusal:
        raise click.BadParameter(str(refusal)) from None


def _limit(context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    if not (value.isascii() and value.isdigit() and value.strip("0")):
        raise click.UsageError(
            f"{context.command_path}: --limit takes a positive whole number, got {value}"
        )
    return int(value.lstrip("0")[:18])


plain_option = click.option(
    "--json/--plain", "as_json", default=True, help="JSON (the default), or lines of text."
)
by_option = click.option(
    "--by", type=Text(), default="operator", show_default=True, help="Who says so."
)
rejudge_option = click.option(
    "--rejudge", is_flag=True, help="Also ask again about what another model answered."
)
product_option = click.option("--product", type=Name(), metavar="NAME", help="Only this product.")
socket_option = click.option(
    "--socket",
    metavar="PATH",
    type=Text(),
    callback=lambda _context, _option, path: path and str(Path(path).absolute()),
    help="The tmux server, if not the recorded or the default one.",
)
session_option = click.option("--session", type=Text(), metavar="ID", help="Only this session.")
limit_option = click.option("--limit", metavar="N", callback=_limit, help="At most this many.")


def format_option(*others: str) -> Callable[[Command], Command]:
    forms = click.Choice(["text", *others, "json"])
    return click.option("--format", "form", type=forms, help="Text by default.")


list_format = format_option("csv")


def filter_options(command: Command) -> Command:
    """Gives the command `--session`, `--product` and `--since` as one `filters` argument."""

    @click.option("--session", type=Text(), metavar="ID", help="A session's key, id or prefix.")
    @click.option("--product", type=Text(), metavar="NAME", help="Only this product's sessions.")
    @click.option("--since", metavar="TIME", callback=as_time, help="An age (7d), date or time.")
    @wraps(command)
    def with_filters(
        session: str | None, product: str | None, since: datetime | None, **others: Any
    ) -> None:
        command(filters=Filters(session, product, since), **others)

    return with_filters


def session_or_all(command: Command) -> Command:
    """Gives the command `--session` or `--all`, one of which it needs, as a `filters` argument."""

    @click.option("--session", type=Text(), metavar="ID", help="A session's key, id or prefix.")
    @click.option("--all", "everything", is_flag=True, help="Every session.")
    @wraps(command)
    def with_filters(session: str | None, everything: bool, **others: Any) -> None:
        if everything == (session is not None):
            raise click.UsageError("give --session ID or --all")
        command(filters=Filters(session), **others)

    return with_filters


def place_options(command: Command) -> Command:
    """Gives the command `--session` with `--ordinal`, as a `place` argument that may be None."""

    @click.option("--session", type=Text(), metavar="ID", help="With --ordinal, names a message.")
    @click.option("--ordinal", type=click.IntRange(1, 2**31 - 1), metavar="N", help="From 1.")
    @wraps(command)
    def with_place(session: str | None, ordinal: int | None, **others: Any) -> None:
        if (session is None) != (ordinal is None):
            raise click.UsageError("give --session and --ordinal together")
        command(place=None if session is None else MessageName(session, ordinal), **others)

    return with_place


def one_message(place: MessageName | None, ids: Sequence[str]) -> MessageName:
    named = [*filter(None, [place]), *map(MessageName, ids)]
    if len(named) != 1:
        raise click.UsageError("name one message: by its id, or with --session and --ordinal")
    return named[0]


@dataclass(frozen=True)
class PassOptions:
    detach: bool
    dry_run: bool
    max_tokens: int | None


def pass_options(command: Command) -> Command:
    """Gives a command that starts a pass its shared flags, as one `options` argument."""

    @click.option("--dry-run", is_flag=True, help="Print the calls and tokens that it would take.")
    @click.option(
        "--max-tokens",
        type=click.IntRange(1, 10**15),
        metavar="N",
        help="Stop before spending more, with the rest pending.",
    )
    @click.option("--detach", is_flag=True, help="Leave it to running workers, and print its id.")
    @wraps(command)
    def with_options(detach: bool, dry_run: bool, max_tokens: int | None, **others: Any) -> None:
        if detach and dry_run:
            raise click.UsageError("give --detach or --dry-run, not both")
        command(options=PassOptions(detach, dry_run, max_tokens), **others)

    return with_options
