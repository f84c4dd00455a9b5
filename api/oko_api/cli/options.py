"""Options that many commands share, written as `@options.by`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from oko.labels import PRIORITIES
from oko.settings import Settings
from oko_api.cli.periods import explain_empty
from oko_api.cli.values import Count, Name, Text, Words, as_time, imply
from oko_api.filters import Filters, MessageName
from oko_api.operations import sessions as operations

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def _limit(context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    if not (value.isascii() and value.isdigit() and value.strip("0")):
        raise click.UsageError(
            f"{context.command_path}: --limit takes a positive whole number, got {value}"
        )
    return int(value.lstrip("0")[:18])


json_or_plain = click.option(
    "--json/--plain", "as_json", default=True, help="JSON (the default), or lines of text."
)
by = click.option("--by", type=Text(), default="operator", help="Who says so, if not you.")
rejudge = click.option(
    "--rejudge",
    is_flag=True,
    help="Also redo what another model or an earlier Oko judged. It tells the cost first.",
)
yes = click.option("--yes", is_flag=True, help="Ask no question on the terminal.")
product = click.option("--product", type=Name(), metavar="NAME", help="Only this repository.")
here = click.option("--here", is_flag=True, help="Only this checkout's repository.")
until = click.option(
    "--until", metavar="TIME", callback=as_time, help="Only what came before this."
)
socket = click.option(
    "--socket",
    metavar="PATH",
    type=Text(),
    callback=lambda _context, _option, path: path and str(Path(path).absolute()),
    help="The tmux server, if not the recorded or the default one.",
)
limit = click.option("--limit", metavar="N", callback=_limit, help="At most this many.")
reason = click.option("--reason", type=Words(), help="Why.")
priority = click.option(
    "--priority", type=click.Choice(PRIORITIES), default="normal", show_default=True
)


def session(meaning: str = "Only this session.", *, required: bool = False) -> Decorator:
    return click.option("--session", required=required, type=Text(), metavar="ID", help=meaning)


def since(meaning: str = "An age (7d), date or time.") -> Decorator:
    return click.option("--since", metavar="TIME", callback=as_time, help=meaning)


def formats(*others: str) -> Decorator:
    forms = click.Choice(["text", *others, "json"])
    return click.option("--format", "form", type=forms, help="Text by default.")


list_formats = formats("csv")


def chosen_product(product: str | None, here: bool) -> str | None:
    not_both(product=product, here=here)
    if here:
        product = operations.products.product_here(Settings.read(), Path.cwd())
        imply("product", product)
    return product


def check_period(since: datetime | None, until: datetime | None) -> None:
    if since and until and until <= since:
        raise click.UsageError("--until must be later than --since")


def period(command: Command) -> Command:
    """Gives the command `--since` and `--until`, and refuses them in the wrong order."""

    @since()
    @until
    @wraps(command)
    def with_period(since: datetime | None, until: datetime | None, **others: Any) -> None:
        check_period(since, until)
        command(since=since, until=until, **others)

    return with_period


def product_or_here(command: Command) -> Command:
    """Gives the command `--product` and `--here` as one `product` argument."""

    @product
    @here
    @wraps(command)
    def with_product(product: str | None, here: bool, **others: Any) -> None:
        command(product=chosen_product(product, here), **others)

    return with_product


def filters(command: Command) -> Command:
    """Gives a list a session, a repository and a period, as one `filters` argument.

    If the period turns out to be empty, it then says what lies before it.
    """

    @session("A session's key, id or prefix.")
    @product_or_here
    @period
    @wraps(command)
    def with_filters(
        session: str | None,
        product: str | None,
        since: datetime | None,
        until: datetime | None,
        **others: Any,
    ) -> None:
        command(filters=Filters(session, product, since, until), **others)
        if session is None:
            explain_empty(since, product)

    return with_filters


def pass_filters(command: Command) -> Command:
    """`filters` for a command that starts a pass, which always reaches to the present."""

    @session("A session's key, id or prefix.")
    @click.option("--product", type=Text(), metavar="NAME", help="Only this repository's sessions.")
    @since()
    @wraps(command)
    def with_filters(
        session: str | None, product: str | None, since: datetime | None, **others: Any
    ) -> None:
        command(filters=Filters(session, product, since), **others)
        if session is None:
            explain_empty(since, product)

    return with_filters


def session_or_all(command: Command) -> Command:
    """Gives the command `--session` or `--all`, one of which it needs, as a `filters` argument."""

    @session("A session's key, id or prefix.")
    @click.option("--all", "everything", is_flag=True, help="Every session.")
    @wraps(command)
    def with_filters(session: str | None, everything: bool, **others: Any) -> None:
        if everything == (session is not None):
            raise click.UsageError("give --session ID or --all")
        command(filters=Filters(session), **others)

    return with_filters


def place(command: Command) -> Command:
    """Gives the command `--session` with `--ordinal`, as a `place` argument that may be None."""

    @session("With --ordinal, names a message.")
    @click.option("--ordinal", type=Count(1, 2**31 - 1), help="From 1.")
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


def not_both(**flags: object) -> None:
    """Refuses two flags that were both given. `dry_run=` stands for `--dry-run`."""
    if all(flags.values()):
        names = (f"--{name.replace('_', '-')}" for name in flags)
        raise click.UsageError(f"give {' or '.join(names)}, not both")
