"""Options that many commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import wraps
from typing import Any

import click

from oko.refusals import Refusal
from oko.text import storable
from oko.times import typed_time
from oko_api.filters import Filters

Command = Callable[..., None]


class Text(click.ParamType[str]):
    """An argument can hold bytes that are not UTF-8, which Postgres would refuse."""

    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return storable(value)


def _since(_context: click.Context, _option: click.Parameter, value: str | None) -> datetime | None:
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


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
limit_option = click.option("--limit", metavar="N", callback=_limit, help="At most this many.")


def filter_options(command: Command) -> Command:
    """Gives the command `--session`, `--product` and `--since` as one `filters` argument."""

    @click.option("--session", type=Text(), metavar="ID", help="A session's key, id or prefix.")
    @click.option("--product", type=Text(), metavar="NAME", help="Only this product's sessions.")
    @click.option("--since", metavar="TIME", callback=_since, help="An age (7d), date or time.")
    @wraps(command)
    def with_filters(
        session: str | None, product: str | None, since: datetime | None, **others: Any
    ) -> None:
        command(filters=Filters(session, product, since), **others)

    return with_filters


@dataclass(frozen=True)
class PassOptions:
    detach: bool
    dry_run: bool
    max_tokens: int | None
    as_json: bool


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
    @json_option
    @wraps(command)
    def with_options(
        detach: bool, dry_run: bool, max_tokens: int | None, as_json: bool, **others: Any
    ) -> None:
        if detach and dry_run:
            raise click.UsageError("give --detach or --dry-run, not both")
        command(options=PassOptions(detach, dry_run, max_tokens, as_json), **others)

    return with_options
