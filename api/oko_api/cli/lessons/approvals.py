"""`oko approvals`."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.lessons.backtests import print_backtest
from oko_api.cli.lessons.guard_flags import guard_flags
from oko_api.cli.output import JsonGroup, cell, facts, say, say_verbatim, show, show_list, table
from oko_api.cli.reports.findings import print_quotes
from oko_api.cli.values import Text, Words
from oko_api.filters import Filters
from oko_api.operations import fleet
from oko_api.operations import lessons as operations
from oko_api.wording import who

if TYPE_CHECKING:
    from oko.guards.guard import Guard

_no_guard_option = click.option(
    "--no-guard", is_flag=True, help="The rule alone, without its guard."
)
_approval_argument = click.argument("approval", type=Text())
_text_option = click.option("--text", type=Words(), help="Your wording, in place of the proposed.")


@click.group(cls=JsonGroup)
def approvals() -> None:
    """Changes to your files and sessions that await your approval."""


@approvals.command("list")
@click.option("--all", "everything", is_flag=True, help="Also the decided ones.")
@options.product_or_here
@options.until
@options.limit
@options.list_formats
def list_approvals(
    everything: bool, product: str | None, until: datetime | None, limit: int | None
) -> None:
    """List the proposals that await you, newest first."""
    filters = Filters(product=product)
    found = operations.approvals.list_approvals(
        Settings.read(), filters, limit, all=everything, until=until
    )
    show_list(found, operations.approvals.Approval, _print_list)


@approvals.command("show")
@_approval_argument
@_text_option
@guard_flags
@_no_guard_option
def show_approval(approval: str, text: str | None, guard: Guard | None, no_guard: bool) -> None:
    """Print exactly what a proposal would change, its evidence, and its guard's backtest."""
    chosen = _guard_fields(guard, no_guard)
    show(
        operations.approvals.show_approval(Settings.read(), approval, text, *chosen), print_approval
    )


@approvals.command()
@_approval_argument
@_text_option
@click.option("--edit", is_flag=True, help="Change the wording in your editor first.")
@guard_flags
@_no_guard_option
@options.by
def approve(
    approval: str, text: str | None, edit: bool, guard: Guard | None, no_guard: bool, by: str
) -> None:
    """Apply a proposal, once. It is refused if its target has changed since."""
    settings, chosen = Settings.read(), _guard_fields(guard, no_guard)
    if edit:
        proposed = text or operations.approvals.show_approval(settings, approval).text
        if not (text := (click.edit(proposed, require_save=True) or "").strip()):
            raise Refusal("the editor saved no text, so nothing was approved")
    show(operations.approvals.approve(settings, approval, text, by, *chosen), _print_decision)


@approvals.command()
@_approval_argument
@options.reason
@options.by
def reject(approval: str, reason: str | None, by: str) -> None:
    """Decline a proposal. A lesson comes back only with a new instance."""
    show(operations.approvals.reject(Settings.read(), approval, reason, by), _print_decision)


def _guard_fields(guard: Guard | None, no_guard: bool) -> tuple[str | None, str | None]:
    if guard and no_guard:
        raise click.UsageError("give a guard or --no-guard, not both")
    if guard:
        return guard.kind, guard.pattern
    return operations.approvals.NO_GUARD if no_guard else None, None


def _print_list(found: list[operations.approvals.Approval]) -> None:
    table(
        ("id", "state", "kind", "repository", "text"),
        (
            (a.id, "outdated" if a.stale else _state(a), a.kind, a.product or "everywhere", a.text)
            for a in found
        ),
        empty="Nothing awaits your approval. `oko lessons propose` drafts rules.",
    )


def _state(approval: operations.approvals.Approval) -> str:
    return "waiting" if approval.state == "pending" else approval.state


def print_approval(found: operations.approvals.Approval) -> None:
    say(f"{found.id}  {found.action} {', '.join(found.paths) or found.target}", bold=True)
    facts(
        {
            "state": _state(found),
            "for": found.subject,
            "holds": None if found.product else "everywhere",
            "proposed": f"{cell(found.proposed_at)}, by {who(found.proposed_by)}",
            "decided": found.decided_at
            and f"{cell(found.decided_at)}, by {who(found.decided_by or 'oko')}",
            "reason": found.reason,
            "cannot be approved": found.stale,
        }
    )
    say_verbatim(f"\n{found.change or found.text}")
    print_quotes(found.evidence)
    if found.backtest:
        say()
        print_backtest(found.backtest)
    elif found.kind == "lesson":
        say(f"\nguard: {cell(found.guard or 'none')}")
    if found.state == "pending" and not found.stale:
        say(f"\nNothing has changed yet. `oko approvals approve {found.id}` applies it.")


def _print_decision(found: operations.approvals.Approval) -> None:
    say(
        f"{found.id} is {found.state}" + (f", and sent as {found.send_id}" if found.send_id else "")
    )
    if found.change:
        say(found.change)
    if found.guard and found.state == "approved":
        say(f"guard: {cell(found.guard)}")
        if fleet.connections.has_connection(Settings.read()):
            say("It applies in each agent that `oko connect` has connected.")
        else:
            say("Nothing enforces it yet: run `oko connect claude` or `oko connect codex`.")
