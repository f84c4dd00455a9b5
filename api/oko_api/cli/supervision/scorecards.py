"""`oko scorecard standing` and `oko sessions scorecard`."""

from __future__ import annotations

from datetime import datetime
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted, one_line
from oko_api import wording
from oko_api.cli import options
from oko_api.cli.hints import in_product
from oko_api.cli.output import JsonCommand, JsonGroup, cell, fits, say, show, table
from oko_api.cli.periods import explain_empty
from oko_api.cli.values import Text, Words
from oko_api.operations import supervision as operations

if TYPE_CHECKING:
    from oko_api.operations.supervision.comparison import Comparison

_DEFECTS_THEN_TASKS = ((0, 1, 2, 3), (0, 4, 5))
_session_option = click.option("--session", type=Words(), metavar="ID", help="Only this session.")


def _rates_options(command: options.Command) -> options.Command:
    return options.product(options.period(command))


class _Scorecard(JsonGroup):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(
            ctx, ["standing", *args] if is_bare and not ctx.resilient_parsing else args
        )


@click.group(cls=_Scorecard)
def scorecard() -> None:
    """Compare your agents and their models.

    With no command this is `standing`, as in `oko scorecard --product shop --since 30d`.
    """


@scorecard.command()
@_session_option
@click.option("--model", type=Words(), help="Only this model, and its sessions.")
@_rates_options
def standing(session: str | None, model: str | None, **scope: Any) -> None:
    """Compare agents and models by their rates, and print each standing."""
    options.not_both(session=session, model=model)
    _report(session, model, scope)


@click.command("scorecard", cls=JsonCommand)
@click.argument("named", type=Text(), required=False, metavar="[ID]")
@_session_option
@_rates_options
def of_sessions(named: str | None, session: str | None, **scope: Any) -> None:
    """Compare agents and models: defects, unfinished tasks, credits and charges."""
    _report(named or session, None, scope)


def _report(session: str | None, model: str | None, scope: dict[str, Any]) -> None:
    report = operations.scorecards.scorecards(Settings.read(), session, model, **scope)
    show(report, lambda _: _print(report, scope))
    if report.unread:
        raise Refusal(report.unread[0])


def _print(report: operations.scorecards.Scorecards, scope: dict[str, Any]) -> None:
    if report.by_runtime.entries or report.by_model.entries:
        _print_comparison("agent", report.by_runtime)
        _print_comparison("model", report.by_model)
        say(wording.COMPARISON_CAUTION, dim=True)
    elif not (report.sessions or report.unread):
        _print_empty(**scope)
    if any(card.has_record for card in report.models):
        say("\nStanding, over all repositories and all time", bold=True)
        table(("model", "standing"), ((c.model, _standing(c)) for c in report.models), empty="")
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


def _print_empty(product: str | None, since: datetime | None, until: datetime | None) -> None:
    where = f" in {cell(product)}" if product else ""
    say(f"No message is judged{where} {'in that period' if since or until else 'yet'}.")
    if since or until:
        wider = "An earlier --since" if since else "A later --until"
        say(f"{wider} takes in more, and {in_product('scorecard')} covers all time.")
    else:
        say("`oko run` indexes and judges your sessions.")
    explain_empty(since, product)


def _print_card(card: operations.scorecards.Card) -> None:
    say(f"\n{card.session}  {cell(card.model)}: {_standing(card)}", bold=True)
    commits = None if card.charged_commits is None else len(card.charged_commits)
    say(f"  credit: {_or_unread(card.credits.points)}, charged commits: {_or_unread(commits)}")
    if own := card.instructions:
        say(
            f"  instructions: {own.followed} followed, {own.ignored} ignored, "
            f"{own.not_supervisor} not its supervisor's; {own.pending} {wording.NOT_JUDGED}"
        )
        for cause in own.pending_causes[:3]:
            say(f"    {cell(cause)}", dim=True)
    for charge in card.charges[-3:]:
        say(f"  {charge.id}, {cell(charge.path)}:{charge.line}: {cell(charge.message)}", dim=True)
    say(f"  {cell(card.standing_level_failure or f'sends open with: {card.wording}')}")


def _print_comparison(noun: str, comparison: Comparison) -> None:
    if not comparison.entries:
        return
    say(comparison.conclusion, bold=True)
    headings = (noun, "judged messages", "defects", "per 100", "tasks not done", "per 100")
    rows = [
        (
            entry.title,
            f"{entry.defects.messages:,}",
            f"{entry.defects.instances:,}",
            wording.rate_words(entry.defects),
            f"{entry.not_done.instances:,} of {entry.not_done.messages:,} decided",
            wording.rate_words(entry.not_done),
        )
        for entry in comparison.entries
    ]
    for columns in (range(len(headings)),) if fits(headings, rows) else _DEFECTS_THEN_TASKS:
        pick = itemgetter(*columns)
        table(pick(headings), map(pick, rows), empty="", whole=True)
        say("")


def _standing(card: operations.scorecards.Card) -> str:
    points = "lowest" if card.credits.operator_verdicts else _or_unread(card.standing)
    review = "close review" if card.close_review else None
    return ", ".join(filter(None, (points, card.standing_level, review)))


def _or_unread(number: int | None) -> str:
    return "unread" if number is None else str(number)
