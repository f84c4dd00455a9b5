"""`oko scorecard standing` and `oko sessions scorecard`."""

from __future__ import annotations

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted, one_line
from oko_api.cli import options
from oko_api.cli.output import JsonCommand, JsonGroup, cell, say, show, table
from oko_api.cli.values import Text, Words
from oko_api.operations import supervision as operations

_session_option = click.option("--session", type=Words(), metavar="ID", help="Only this session.")


@click.group(cls=JsonGroup)
def scorecard() -> None:
    """How each executor and each model has done."""


@scorecard.command()
@_session_option
@click.option("--model", type=Words(), help="Only this model, and its sessions.")
def standing(session: str | None, model: str | None) -> None:
    """Print each standing, with the wording that a supervisor's send opens with."""
    options.not_both(session=session, model=model)
    _report(session, model)


@click.command("scorecard", cls=JsonCommand)
@click.argument("named", type=Text(), required=False, metavar="[ID]")
@_session_option
def of_sessions(named: str | None, session: str | None) -> None:
    """Compare models and executors: defects, unfinished tasks, credits and charges."""
    _report(named or session, None)


def _report(session: str | None, model: str | None) -> None:
    report = operations.scorecards.scorecards(Settings.read(), session, model)
    show(report, _print)
    if report.unread:
        raise Refusal(report.unread[0])


def _print(report: operations.scorecards.Scorecards) -> None:
    if report.models or not report.sessions:
        table(
            ("model", "judged messages", "defects per 100", "not done per 100", "standing"),
            ((card.model, *_rates(card), _standing(card)) for card in report.models),
            empty="No model has been seen at work. `oko run` indexes and judges your sessions.",
        )
    for card in report.sessions:
        _print_card(card)
    for verdict in report.operator_verdicts:
        judged = verdict.unread or f"{verdict.model}, {cell(verdict.answered_at)}"
        place = f"{verdict.ruling}, {verdict.session} #{verdict.ordinal}"
        say(f'operator verdict {place}: "{one_line(verdict.said, 200)}" ({judged})')
    if unresolved := len(report.unresolved_charges):
        say(f"{counted(unresolved, 'unresolved charge')}; `oko charges list` shows why")
    for cause in report.unread:
        say(f"Unread: {cell(cause)}")


def _print_card(card: operations.scorecards.Card) -> None:
    say(f"\n{card.session}  {cell(card.model)}: {_standing(card)}", bold=True)
    commits = None if card.charged_commits is None else len(card.charged_commits)
    say(f"  credit: {_or_unread(card.credits.points)}, charged commits: {_or_unread(commits)}")
    if own := card.instructions:
        say(
            f"  instructions: {own.followed} followed, {own.ignored} ignored, "
            f"{own.not_supervisor} not its supervisor's; {own.pending} pending"
        )
        for cause in own.pending_causes[:3]:
            say(f"    {cell(cause)}", dim=True)
    for charge in card.charges[-3:]:
        say(f"  {charge.id}, {cell(charge.path)}:{charge.line}: {cell(charge.message)}", dim=True)
    say(f"  {cell(card.standing_level_failure or f'sends open with: {card.wording}')}")


def _rates(card: operations.scorecards.Card) -> tuple[object, ...]:
    if (rates := card.rates) is None:
        return ("unread",) * 3
    defects = f"{cell(rates.defects_per_hundred)} ({rates.defects:,})"
    decided = f"{rates.not_done:,} of {rates.decided_tasks:,} decided"
    not_done = f"{cell(rates.not_done_per_hundred)} ({decided})"
    return f"{rates.judged_messages:,}", defects, not_done


def _standing(card: operations.scorecards.Card) -> str:
    points = "lowest" if card.credits.operator_verdicts else _or_unread(card.standing)
    review = "close review" if card.close_review else None
    return ", ".join(filter(None, (points, card.standing_level, review)))


def _or_unread(number: int | None) -> str:
    return "unread" if number is None else str(number)
