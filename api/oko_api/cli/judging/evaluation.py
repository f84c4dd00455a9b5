"""`oko eval`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.settings import Settings
from oko.text import counted
from oko_api.cli.fleet.starting import progress_bar
from oko_api.cli.judging.coverage import print_usage
from oko_api.cli.output import JsonCommand, cell, say, show, table
from oko_api.cli.values import Count, Text
from oko_api.operations import judging as operations

if TYPE_CHECKING:
    from oko.evaluation.scores import QuestionScore, Score


@click.command("eval", cls=JsonCommand)
@click.option(
    "--question",
    "questions",
    multiple=True,
    type=Text(),
    metavar="NAME",
    help="Only this one; can be repeated.",
)
@click.option("--sample", "--limit", type=Count(1), help="At most this many cases a question.")
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the sample.")
@click.option("--misses", is_flag=True, help="Also list each case that was missed.")
def evaluate(questions: tuple[str, ...], sample: int | None, seed: int, misses: bool) -> None:
    """Score the chosen model on labelled cases, and on what you have overridden."""
    selection = operations.evaluation.Selection(questions, sample, seed)
    with progress_bar() as on_progress:
        report = operations.evaluation.evaluate(Settings.read(), selection, on_progress)
    show(report, lambda _: _print(report, misses), refusal=report.refusal)


def _print(report: operations.evaluation.Evaluation, with_misses: bool) -> None:
    sampled = f", on a sample of {report.sample} (seed {report.seed})" if report.sample else ""
    say(f"{report.service}{sampled}", bold=True)
    say("\nMade-up cases, model-labelled")
    _print_scores(report.questions, with_misses, "None was answered.")
    say("\nYour own overrides")
    _print_scores(report.overrides, with_misses, "None; `oko tasks kind` or `mark` records one.")
    say()
    if report.unasked:
        say(f"{counted(report.unasked, 'case')} left unasked, so these scores are not complete.")
    print_usage(report.usage)


def _print_scores(scores: dict[str, QuestionScore], with_misses: bool, empty: str) -> None:
    rows: list[tuple[object, ...]] = []
    for name, score in scores.items():
        rows.append((name, score.cases, *_shares(score), _share(score.refused, score.cases)))
        if len(score.labels) > 1:
            rows += [
                (f"{name}: {k}", own.expected, *_shares(own), "") for k, own in score.labels.items()
            ]
    table(("QUESTION", "CASES", "PRECISION", "RECALL", "REFUSED"), rows, empty)
    for name, score in scores.items() if with_misses else ():
        for miss in score.misses:
            given = cell(miss.refusal) if miss.refusal else ", ".join(miss.given) or "nothing"
            say(
                f"{name} {miss.case}: expected {', '.join(miss.expected) or 'nothing'}, got {given}"
            )


def _shares(score: Score) -> tuple[str, str]:
    return _share(score.right, score.given), _share(score.right, score.expected)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part}/{whole})" if whole else "-"
