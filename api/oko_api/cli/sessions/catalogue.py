"""`oko sessions` and `oko messages`."""

from __future__ import annotations

import sys
import textwrap
from typing import TYPE_CHECKING

import click

from oko.lake.naming import short_key
from oko.settings import Settings
from oko.text import counted, one_line, printable
from oko_api.cli import options
from oko_api.cli.hints import nothing_indexed, session_part
from oko_api.cli.output import JsonGroup, cell, facts, say, say_verbatim, show, show_list, table
from oko_api.cli.reports.findings import print_messages
from oko_api.cli.supervision import digest, roles, scorecards, sending
from oko_api.cli.values import Count, Text
from oko_api.filters import Filters
from oko_api.operations import sessions as operations

if TYPE_CHECKING:
    from oko_api.operations.sessions.catalogue import SessionDetail
    from oko_store.sessions.events import ShownEvent
    from oko_store.sessions.forgetting import Forgotten
    from oko_store.sessions.sessions import Session


@click.group(
    cls=JsonGroup,
    commands=[
        roles.role,
        roles.agents,
        digest.digest,
        digest.read,
        scorecards.of_sessions,
        *sending.COMMANDS,
    ],
)
def sessions() -> None:
    """The sessions that have been indexed, and those at work now."""


@sessions.command("list")
@options.filters
@options.limit
@options.list_formats
def list_sessions(filters: Filters, limit: int | None) -> None:
    """List sessions, newest first."""
    from oko_store.sessions.sessions import Session

    found = operations.catalogue.list_sessions(Settings.read(), filters, limit)
    show_list(found, Session, _print_sessions)


@sessions.command("show")
@click.argument("session", type=Text())
@click.option("--full", is_flag=True, help="Also print tool output, harness text and subagents.")
@click.option(
    "--around",
    type=Count(1),
    help="Only the conversation around this event, as `oko search` numbers it.",
)
@click.option("--message", type=Count(1, 10**9), help="Only that around your message #N.")
def show_session(session: str, full: bool, around: int | None, message: int | None) -> None:
    """Print a session's conversation as Oko stored it."""
    options.not_both(around=around, message=message)
    settings, catalogue = Settings.read(), operations.catalogue
    whole = catalogue.show_session(settings, session)
    focus = catalogue.event_of_message(settings, session, message) if message else around
    if focus is None:
        show(whole, lambda _: _print_session(whole, full))
    else:
        show(catalogue.near(whole, focus), lambda part: _print_part(whole, part, focus, full))


@sessions.command("forget")
@click.argument("session", type=Text())
@click.option("--yes", is_flag=True, help="Do not ask first, as it does on a terminal.")
@click.option("--undo", is_flag=True, help="Let a forgotten session be indexed again.")
def forget_session(session: str, yes: bool, undo: bool) -> None:
    """Remove a session and the findings that rest on it, and never index it again.

    The transcript itself is left alone.
    """
    settings = Settings.read()
    if undo:
        allowed = operations.catalogue.allow_session(settings, session)
        show(allowed, lambda _: say(f"The next run indexes {allowed.session_key} again."))
        return
    key = operations.catalogue.session_key(settings, session)
    if not yes and sys.stdin.isatty():
        click.confirm(f"Forget {printable(key)} and its findings?", abort=True, err=True)
    show(operations.catalogue.forget_session(settings, key, confirm=True), _print_forgotten)


@sessions.command()
@click.argument("setting", type=click.Choice(["on", "off"]), required=False)
def scripted(setting: str | None) -> None:
    """Count the prompts of `claude -p`, `codex exec` and SDKs as your messages, or not.

    It is off at first. The next run applies a change to the sessions already indexed.
    """
    counted = None if setting is None else setting == "on"
    now = operations.catalogue.scripted_prompts(Settings.read(), counted)
    show(
        now,
        lambda _: say(f"Scripted prompts {'count' if now.counted else 'do not count'} as yours."),
    )


@click.group(cls=JsonGroup)
def messages() -> None:
    """What you typed."""


@messages.command("list")
@options.filters
@click.option("--search", type=Text(), help="Only messages that contain this, in any case.")
@options.limit
@options.list_formats
def list_messages(filters: Filters, search: str | None, limit: int | None) -> None:
    """List your messages, session by session, with the newest last."""
    from oko_store.sessions.messages import Message

    found = operations.catalogue.list_messages(Settings.read(), filters, search, limit)
    show_list(found, Message, print_messages)


def _print_forgotten(gone: Forgotten) -> None:
    counts = (
        counted(getattr(gone, f"{n}s"), n) for n in ("event", "message", "judgment", "defect")
    )
    say(f"Forgot {gone.session_key}: {', '.join(counts)}.")
    for key in gone.copies_in:
        say(f"{key} holds a copy of some of it; forget that one too to remove the text.")


def _print_sessions(found: list[Session]) -> None:
    table(
        ("session", "repository", "last event", "messages", "opening"),
        ((short_key(s.session_key), s.product, s.last_at, s.messages, s.opening) for s in found),
        empty=nothing_indexed("sessions"),
    )


def _print_session(session: SessionDetail, full: bool) -> None:
    facts(
        {
            "session": session.session_key,
            "repository": f"{session.product} ({session.product_reason})",
            "directory": session.directory,
            "first event": session.first_at,
            "last event": session.last_at,
        }
    )
    for source in session.sources:
        facts({"source": source.path})
    for event in session.transcript:
        _print_event(event, full)


def _print_part(whole: SessionDetail, part: SessionDetail, focus: int, full: bool) -> None:
    facts({"session": whole.session_key, "repository": whole.product})
    for event in part.transcript:
        _print_event(event, full, is_focus=event.id == focus)
    say()
    for label, end in (("Earlier:", 0), ("Later:", -1)):
        if (event_id := part.transcript[end].id) != whole.transcript[end].id:
            command = session_part(whole.session_key, f"--around {event_id}" + " --full" * full)
            say_verbatim(f"{label:8} {command}", dim=True)


def _print_event(event: ShownEvent, full: bool, *, is_focus: bool = False) -> None:
    text, here = textwrap.indent(event.text, "  "), "  <- here" * is_focus
    is_aside = event.sidechain or event.sender == "harness"
    if event.sender == "operator":
        number = f"#{event.ordinal}" if event.ordinal else "(copied from another session)"
        say(f"\nyou {number}  {cell(event.at)}{here}", bold=True)
        say(text)
    elif event.type == "assistant" and not (full or is_aside):
        say(f"agent  {cell(event.model)}{here}", bold=is_focus, dim=not is_focus)
        say(text)
    elif full or is_focus:
        name = cell(event.tool_name or event.type)
        say(f"{event.sender} {name}{here}", bold=is_focus, dim=not is_focus)
        say(text)
    elif not is_aside and (event.type != "tool_result" or event.is_error):
        label = "failed" if event.is_error else cell(event.tool_name or event.sender)
        say(f"  [{label}] {one_line(event.text, 120)}", dim=True)
