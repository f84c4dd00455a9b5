"""`oko tasks read`, `kind` and `judge`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.labels import KINDS
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli.options import (
    PassOptions,
    Text,
    by_option,
    filter_options,
    json_option,
    limit_option,
    one_message,
    pass_options,
    place_options,
)
from oko_api.cli.output import say, show
from oko_api.cli.sessions.catalogue import print_messages
from oko_api.filters import Filters, MessageName

if TYPE_CHECKING:
    from oko_api.operations.tasks.readings import ReadReport


@click.command()
@limit_option
@filter_options
@pass_options
def read(limit: int | None, filters: Filters, options: PassOptions) -> None:
    """Have the model read the indexed messages that have no reading, oldest first."""
    from oko_api.cli.fleet.starting import carry_out
    from oko_api.operations.tasks import readings

    carry_out(
        readings.read_messages,
        readings.reading_order(filters, limit),
        _print_read,
        options,
        refusal_prefix="the model could not read the next message: ",
    )


@click.command()
@click.argument("words", nargs=-1, type=Text(), metavar="[MESSAGE] KIND")
@place_options
@click.option("--kind", "given_kind", type=click.Choice(KINDS), help="Instead of KIND.")
@click.option("--frustrated/--calm", default=None, help="Default: as it was read before.")
@by_option
@json_option
def kind(
    words: tuple[str, ...],
    place: MessageName | None,
    given_kind: str | None,
    frustrated: bool | None,
    by: str,
    as_json: bool,
) -> None:
    """Record what a message is. This outranks the model's reading.

    MESSAGE is an id from `oko messages list`, or a unique prefix of one.
    """
    from oko_api.operations.tasks import readings

    *ids, chosen = (*words, given_kind) if given_kind else words or ("",)
    if chosen not in KINDS:
        raise click.UsageError(f"KIND is one of {', '.join(KINDS)}")
    named = one_message(place, ids)
    recorded = readings.record_kind(
        Settings.read(), named.name, chosen, frustrated, by, named.ordinal
    )
    show(recorded, as_json, lambda one: print_messages([one]))


@click.command()
@click.option("--probe", is_flag=True, help="Ask the model now, and record what happens.")
@json_option
def judge(probe: bool, as_json: bool) -> None:
    """Show the judge's last recorded health, or probe it."""
    from oko_api.cli.fleet.status import print_judge
    from oko_api.operations.fleet import status
    from oko_api.operations.judging import gateway

    if not probe:
        show(status.judge_status(Settings.read()), as_json, print_judge)
        return
    seen = gateway.probe(Settings.read())
    show(seen, as_json, lambda _: say(f"{seen.service} {'answered' if seen.healthy else 'failed'}"))
    if seen.failure:
        raise Refusal(seen.failure)


def _print_read(report: ReadReport) -> None:
    from oko_api.cli.judging.coverage import print_causes, print_usage

    for refused in report.answers["refused"] if report.answers else ():
        say(f"Not kept: {refused['cause']}")
    for message in report.read:
        say(f"{message.message_id}  {message.session_key} #{message.ordinal}  {message.kind}")
    say(f"{counted(len(report.read), 'message')} read, {report.coverage.remaining:,} unread")
    print_causes(report.coverage.causes)
    print_usage(report.usage)
    if not report.read and not report.coverage.remaining:
        say("`oko run --no-judge` indexes new messages.", dim=True)
