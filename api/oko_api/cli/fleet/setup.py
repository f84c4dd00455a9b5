"""`oko setup`: the steps from a fresh home to the first findings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

import click

from oko.model.agents import PROGRAMS, installed
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.fleet.connect import describe, print_connected
from oko_api.cli.fleet.first_run import judge_newest
from oko_api.cli.judging import choosing
from oko_api.cli.output import day, is_interactive, say
from oko_api.cli.sessions.exclusions import keep_out
from oko_api.cli.sessions.history import ask_folders, print_excluded, print_history
from oko_api.cli.values import Count, Name, Words
from oko_api.operations import judging as operations

if TYPE_CHECKING:
    from oko.lake.history import History

_WEEK = timedelta(days=7)


@dataclass
class Setup:
    """The flags, and what the steps share."""

    settings: Settings
    judge: str | None
    model: str | None
    origin: str | None
    exclude: tuple[str, ...]
    exclude_nothing: bool
    sessions: int
    yes: bool
    connect: tuple[str, ...] = ()
    refusal: str | None = field(default=None, init=False)
    """A failure that let the later steps go on."""

    @cached_property
    def history(self) -> History:
        from oko.lake.history import look_at_history

        return look_at_history(self.settings)


@dataclass(frozen=True)
class Step:
    title: str
    take: Callable[[Setup], None]
    lacks: Callable[[Setup], str | None] = lambda _: None
    """Names the flag that it needs where nobody can be asked, unless that was given."""


def _choose_judge(given: Setup) -> None:
    if given.judge or not is_interactive():
        name = given.judge or operations.offers.CURRENT
        choosing.choose_named(given.settings, name, given.model, given.origin, yes=given.yes)
    elif not choosing.offer_judges(given.settings):
        given.sessions = 0


def _lacks_judge(given: Setup) -> str | None:
    from oko.model.declaration import chosen_service

    is_answered = given.judge or chosen_service(given.settings)
    return None if is_answered else f"--judge ({choosing.names_here(given.settings)})"


def _leave_out(given: Setup) -> None:
    for name in given.exclude:
        keep_out(given.settings, name, asks=is_interactive() and not given.yes)
    if given.history.found and not (given.exclude or given.exclude_nothing):
        ask_folders(given.settings, given.history)
    print_excluded(given.settings)


def _lacks_folders(given: Setup) -> str | None:
    return (
        None if given.exclude or given.exclude_nothing else "--exclude FOLDER or --exclude-nothing"
    )


def _judge_newest(given: Setup) -> None:
    if given.sessions and given.history.found:
        given.refusal = judge_newest(
            given.settings, given.history, given.sessions, asks=not given.yes
        )
    else:
        say("None are judged now.")


def _lacks_consent(given: Setup) -> str | None:
    return None if given.yes or not given.sessions else "--yes (to pay for the first run)"


def _connect_agents(given: Setup) -> None:
    programs = dict.fromkeys(given.connect or installed(given.settings))
    if not programs:
        say("Neither Claude Code nor Codex is on PATH. `oko connect` adds Oko to them later.")
    for program in programs:
        try:
            _offer_connection(given, program)
        except Refusal as refusal:
            if given.connect:
                given.refusal = given.refusal or str(refusal)
            else:
                say(f"Not connected: {refusal}.")


def _offer_connection(given: Setup, program: str) -> None:
    from oko_api.operations.fleet.connections import connect, list_connections

    kept = [each.kept for each in list_connections(given.settings, program)]
    all_products = bool(kept) and all(each and each.all_products for each in kept)
    if kept and not given.connect:
        say(f"`{program}` is connected already.")
    elif given.connect or is_interactive():
        describe(given.settings, program, all_products=all_products)
        if given.connect or click.confirm("Connect it?", err=True):
            print_connected(connect(given.settings, program, all_products=all_products))
    else:
        say(f"`oko connect {program}` gives it Oko's brief, guards and tools.")


def _print_next(given: Setup) -> None:
    commands = {
        "oko demo --recorded": "See a whole run, on made-up sessions",
        "oko run": "Judge your sessions, once there are some",
    }
    if given.history.found:
        newest = given.history.found[0].written
        since = "7d" if newest > datetime.now(UTC) - _WEEK else day(newest - _WEEK)
        commands = {
            f"oko run --since {since}": "Judge a week's work; --dry-run prices it first",
            f"oko report --since {since}": "See what is owed, and what keeps going wrong",
            "oko serve --open": "Read each finding beside its transcript",
        }
    for command, purpose in commands.items():
        say(f"  {command:{max(map(len, commands))}}  {purpose}")


STEPS = [
    Step("Your transcripts", lambda given: print_history(given.settings, given.history)),
    # Before the judge, which a standing worker would start to ask at once.
    Step("Folders to leave out", _leave_out, _lacks_folders),
    Step("The judge", _choose_judge, _lacks_judge),
    Step("Your newest sessions", _judge_newest, _lacks_consent),
    Step("Your agents", _connect_agents),
    Step("What next", _print_next),
]


def lead_to_a_judge(settings: Settings) -> None:
    """Takes the steps that must come before anything is sent."""
    given = Setup(settings, None, None, None, (), exclude_nothing=False, sessions=0, yes=False)
    _leave_out(given)
    say()
    _choose_judge(given)


@click.command()
@click.option(
    "--judge",
    type=Name(),
    metavar="NAME",
    help="claude, codex, local, or a provider such as anthropic. A provider's key is read from "
    "its usual variable, or else from standard input.",
)
@click.option("--model", type=Name(), metavar="NAME", help="With --judge, if not its default.")
@click.option("--origin", metavar="URL", help="With --judge, if not the provider's own address.")
@click.option(
    "--exclude",
    multiple=True,
    type=Words(),
    metavar="FOLDER",
    help="Never store or send this folder's sessions; can be repeated.",
)
@click.option("--exclude-nothing", is_flag=True, help="Leave out no further folder.")
@click.option(
    "--sessions",
    type=Count(0, 20),
    default=5,
    show_default=True,
    help="Judge at most this many of the newest.",
)
@click.option(
    "--connect",
    multiple=True,
    type=click.Choice(PROGRAMS),
    help="Install Oko's plugin in this program; can be repeated.",
)
@click.option("--yes", is_flag=True, help="Agree to the cost, and to the terms of the --judge.")
def setup(
    judge: str | None,
    model: str | None,
    origin: str | None,
    exclude: tuple[str, ...],
    exclude_nothing: bool,
    sessions: int,
    connect: tuple[str, ...],
    yes: bool,
) -> None:
    """Find your transcripts, leave folders out, choose a judge, and judge the newest sessions.

    On a terminal it asks for whatever no flag gives. Running it again pays for nothing twice.
    """
    options.not_both(exclude=exclude, exclude_nothing=exclude_nothing)
    if (model or origin) and not judge:
        raise click.UsageError("give --judge with --model or --origin")
    given = Setup(
        Settings.read(), judge, model, origin, exclude, exclude_nothing, sessions, yes, connect
    )
    if not is_interactive() and (lacking := [*filter(None, (s.lacks(given) for s in STEPS))]):
        raise Refusal(f"with no terminal to ask on, `oko setup` needs {'; '.join(lacking)}")
    for number, step in enumerate(STEPS, 1):
        say("\n" * (number > 1) + f"Step {number} of {len(STEPS)}: {step.title}", bold=True)
        step.take(given)
    if given.refusal:
        raise Refusal(f"{given.refusal}; `oko setup` asks again about what is left")
