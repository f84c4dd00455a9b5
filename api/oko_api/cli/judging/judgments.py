"""`oko judgments` and `oko evidence`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

from oko.fields import text_of
from oko.model.bills import Bill
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli.judging.coverage import tokens_of
from oko_api.cli.output import JsonGroup, cell, facts, say, say_verbatim, show, table
from oko_api.cli.values import Text
from oko_api.operations import judging as operations
from oko_api.wording import question_words, who

if TYPE_CHECKING:
    from oko_store.judging.calls import StoredCall


@click.group(cls=JsonGroup)
def judgments() -> None:
    """What the model was asked, and what it said."""


@judgments.command("show")
@click.argument("name", metavar="ID", type=Text())
def show_judgment(name: str) -> None:
    """Print exactly what was sent and answered.

    ID is a judgment's number, a defect's id, or a message's or task's id, which also shows
    refused answers.
    """
    show(operations.judgments.show_judgments(Settings.read(), name), _print)


def _print(shown: operations.judgments.JudgmentsAndCalls) -> None:
    for judgment in shown.judgments:
        state = "" if judgment.current else " (replaced)"
        question = question_words(judgment.question)
        say(f"Judgment {judgment.id}: {question}, {judgment.label}{state}", bold=True)
        facts(
            {
                "message": judgment.message_id,
                "judged by": who(judgment.judged_by),
                "service": judgment.service,
                "at": judgment.judged_at,
                "left out": ", ".join(judgment.left_out) or None,
            }
        )
    for call in shown.calls:
        _print_call(call)
    if not shown.calls:
        say("No model was asked.")


def _print_call(call: StoredCall) -> None:
    about = "about " * call.estimated
    outcome = f"judgment {call.judgment_id}" if call.judgment_id else "no judgment"
    is_http = "://" in call.url
    say(f"\n{'POST' if is_http else 'Ran'} {call.url}, {cell(call.at)}, for {outcome}", bold=True)
    body = json.loads(call.sent)
    for message in body.pop("messages", None) or [{"role": "state", "content": body.pop("state")}]:
        say(f"--- {message['role']}", dim=True)
        say_verbatim(text_of(message["content"]))
    say("--- the rest of the request", dim=True)
    say_verbatim(json.dumps(body, ensure_ascii=False))
    tokens = f"{about}{tokens_of(call)}, {Bill.of(1, call.cost, on_plan=call.on_plan).words}"
    say(f"--- answered{f' with HTTP {cell(call.status)}' * is_http}, {tokens}", dim=True)
    say_verbatim(call.answered)


@click.group(cls=JsonGroup)
def evidence() -> None:
    """The quotes that findings rest on."""


@evidence.command()
def verify() -> None:
    """Check every stored citation against its event again."""
    report = operations.judgments.verify_evidence(Settings.read())
    show(report, _print_verification)
    if report.failed:
        raise Refusal(
            f"{counted(len(report.failed), 'check')} failed, so the database was changed behind "
            "Oko's back; restore it from a backup"
        )


def _print_verification(report: operations.judgments.Verification) -> None:
    say(f"{report.verified:,} of {counted(report.citations, 'citation')} verified")
    if report.failed:
        breaches = ((b.judgment_id, b.event_id, b.defect, b.cause) for b in report.failed)
        table(("judgment", "event", "defect", "cause"), breaches, empty="")
