"""`oko evidence`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli.options import json_option
from oko_api.cli.output import say, show, table

if TYPE_CHECKING:
    from oko_api.operations.evidence import Verification


@click.group()
def evidence() -> None:
    """The quotes that findings rest on."""


@evidence.command()
@json_option
def verify(as_json: bool) -> None:
    """Check every stored citation against its event again."""
    from oko_api.operations.evidence import verify_evidence

    report = verify_evidence(Settings.read())
    show(report, as_json, _print)
    if report.failed:
        raise Refusal(
            f"{counted(len(report.failed), 'check')} failed, so the database was changed behind "
            "Oko's back; restore it from a backup"
        )


def _print(report: Verification) -> None:
    say(f"{report.verified:,} of {counted(report.citations, 'citation')} verified")
    if report.failed:
        breaches = ((b.judgment_id, b.event_id, b.defect, b.cause) for b in report.failed)
        table(("judgment", "event", "defect", "cause"), breaches, empty="")
