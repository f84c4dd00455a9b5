"""`oko rulings`."""

from __future__ import annotations

from dataclasses import astuple
from typing import TYPE_CHECKING

import click

from oko.lake.naming import short_key
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.fleet.starting import report_on
from oko_api.cli.judging.coverage import print_failed_sessions, print_unread
from oko_api.cli.output import JsonGroup, cell, facts, say, show, table
from oko_api.cli.values import Text
from oko_api.filters import Filters, MessageName
from oko_api.operations import tasks as operations
from oko_api.wording import agent_name

if TYPE_CHECKING:
    from oko_store.tasks.rulings import Ruling


_SESSIONS_NAMED = 5


@click.group(cls=JsonGroup)
def rulings() -> None:
    """The decisions that you have recorded, and the messages with no task or defect."""


@rulings.command()
@click.option(
    "--subject", "subjects", required=True, multiple=True, type=Text(), help="Can be repeated."
)
@options.place
@click.option("--message", type=Text(), metavar="ID", help="The message, by its id.")
@click.option("--said", type=Text(), metavar="TEXT", help="Your words, if no session has them.")
@click.option("--in", "recorded_in", type=Text(), default="cli", help="Where it is being recorded.")
def record(
    subjects: tuple[str, ...],
    place: MessageName | None,
    message: str | None,
    said: str | None,
    recorded_in: str,
) -> None:
    """Record one of your messages as a ruling on a subject."""
    if sum(way is not None for way in (place, message, said)) > 1:
        raise click.UsageError("give --session with --ordinal, or --message, or --said")
    name, ordinal = (place.name, place.ordinal) if place else (message, None)
    recorded = operations.rulings.record_ruling(
        Settings.read(), subjects, name, said, ordinal, recorded_in
    )
    show(recorded, lambda _: say(recorded.id))


@rulings.command("list")
@click.option("--subject", type=Text(), help="Only rulings on this.")
@options.filters
@options.limit
def list_rulings(subject: str | None, filters: Filters, limit: int | None) -> None:
    """List rulings by subject, newest first, and whether each still stands."""
    show(operations.rulings.list_rulings(Settings.read(), filters, subject, limit), _print_list)


@rulings.command("show")
@click.argument("ruling", type=Text())
def show_ruling(ruling: str) -> None:
    """Print a ruling with its words."""
    show(operations.rulings.show_ruling(Settings.read(), ruling), _print)


@rulings.command()
@click.argument("ruling", type=Text())
@click.argument("later", required=False, type=Text())
@click.option("--by", type=Text(), metavar="RULING", help="Instead of LATER.")
def supersede(ruling: str, later: str | None, by: str | None) -> None:
    """Replace a ruling with a later one, which you have recorded."""
    if (later is None) == (by is None):
        raise click.UsageError("name the one ruling that replaces it")
    show(operations.rulings.supersede_ruling(Settings.read(), ruling, later or by or ""), _print)


@rulings.command()
@options.session_or_all
def unlinked(filters: Filters) -> None:
    """Index, and audit: exits 1 unless each of your messages has a task or a defect."""
    request = operations.audit.audit_request(Settings.read(), filters)
    report_on(operations.audit.audit_links, request, _print_audit)


def _print(ruling: Ruling) -> None:
    facts(
        {
            "id": ruling.id,
            "subjects": ", ".join(ruling.subjects),
            "said": ruling.said,
            "in": f"{ruling.session} #{ruling.ordinal}",
            "at": ruling.said_at,
            "superseded by": ruling.superseded_by,
        }
    )


def _print_list(found: list[operations.rulings.SubjectRuling]) -> None:
    def standing(entry: operations.rulings.SubjectRuling) -> str:
        later = entry.ruling.superseded_by or entry.lifted_by
        return f"replaced by {later}" if later else "stands"

    table(
        ("id", "subject", "standing", "time", "your words"),
        ((e.ruling.id, e.subject, standing(e), e.ruling.said_at, e.ruling.said) for e in found),
        empty="No such rulings are recorded.",
    )


def _print_audit(report: operations.audit.Audit) -> None:
    table(
        ("agent", "audited", "linked", "unlinked"),
        ((agent_name(runtime), *astuple(counts)) for runtime, counts in report.by_runtime.items()),
        empty="None of your messages were audited.",
    )
    if report.uncovered:
        say()
        table(
            ("message", "place", "kind", "words with no task or defect"),
            (
                (m.message_id, f"{short_key(m.session_key)} #{m.ordinal}", m.kind, m.text)
                for m in report.uncovered
            ),
            empty="",
        )
    if report.lake_only:
        _print_left_out(report.left_out)
    print_failed_sessions(report.failed_sessions)
    print_unread(report.coverage)


def _print_left_out(sessions: list[operations.audit.LeftOut]) -> None:
    say("\nOnly the Lake's messages were audited; `--session ID` audits any session whole.")
    if sessions:
        messages = counted(sum(session.messages for session in sessions), "indexed message")
        say(f"Left out: {messages} in {counted(len(sessions), 'session')}", bold=True)
        for session in sessions[:_SESSIONS_NAMED]:
            say(f"  {cell(session.session_key)}  {session.messages:,}")
        if sessions[_SESSIONS_NAMED:]:
            say("  `--json` lists the rest.")
