"""What the commands that start a pass share: flags, the progress bar and the exit status."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast

import click

from oko.settings import Settings
from oko_api.cli import options
from oko_api.cli.judging.coverage import print_estimate
from oko_api.cli.output import say, show
from oko_api.cli.values import Count, Dollars
from oko_api.operations import fleet as operations

if TYPE_CHECKING:
    from oko_api.operations.fleet.starting import PassRequest
    from oko_api.operations.fleet.waiting import OnProgress, Progress
    from oko_api.operations.sessions.indexing import IntakeReport


class Report(Protocol):
    @property
    def refusal(self) -> str | None: ...


ReportT = TypeVar("ReportT", bound=Report)


@dataclass(frozen=True)
class PassFlags:
    detach: bool
    dry_run: bool
    max_tokens: int | None
    max_cost: float | None = None


def pass_flags(command: options.Command) -> options.Command:
    """Gives a command that starts a pass its shared flags, as one `flags` argument."""

    @click.option("--dry-run", is_flag=True, help="Print its calls, tokens and price; ask nothing.")
    @click.option(
        "--max-tokens",
        type=Count(1, 10**15),
        help="Stop before spending more, and leave the rest for later.",
    )
    @click.option("--max-cost", type=Dollars(), help="The same, in US dollars.")
    @click.option("--detach", is_flag=True, help="Leave it to running workers, and print its id.")
    @wraps(command)
    def with_flags(
        detach: bool, dry_run: bool, max_tokens: int | None, max_cost: float | None, **others: Any
    ) -> None:
        options.not_both(detach=detach, dry_run=dry_run)
        command(flags=PassFlags(detach, dry_run, max_tokens, max_cost), **others)

    return with_flags


def run_and_report(
    operation: Callable[[Settings, PassRequest, OnProgress | None], ReportT],
    request: PassRequest,
    as_text: Callable[[ReportT], None],
    flags: PassFlags,
    refusal_prefix: str = "",
    *,
    asks: bool = False,
    is_first: bool = False,
) -> None:
    """Does what the flags say. The cost is told first if the pass rejudges, or if it `asks`."""
    from oko_api.operations.judging.estimate import estimate

    settings = Settings.read()
    request = replace(request, max_tokens=flags.max_tokens, max_cost=flags.max_cost)
    if flags.dry_run:
        report_on(estimate, request, print_estimate)
        return
    tells = asks or request.rejudge
    intake = _tell_cost(settings, request, asks=asks, always=is_first) if tells else None
    if flags.detach:
        show(operations.starting.detach(settings, request), lambda started: say(started.pass_id))
        return

    def carry_out(*given: Any) -> ReportT:
        report: Any = operation(*given)
        # The estimate did the indexing, so its account of that is the true one.
        has_intake = intake and hasattr(report, "intake")
        return cast("ReportT", replace(report, intake=intake) if has_intake else report)

    report_on(carry_out, request, as_text, refusal_prefix)


def _tell_cost(
    settings: Settings, request: PassRequest, *, asks: bool, always: bool
) -> IntakeReport | None:
    """Returns the account of any indexing that the estimate did."""
    from oko.model.declaration import chosen_service
    from oko_api.cli.fleet import consent
    from oko_api.operations.judging.estimate import estimate

    if (service := chosen_service(settings)) is None:
        return None
    with progress_bar() as on_progress:
        cost = estimate(settings, request, on_progress)
    consent.tell_cost(service, request, cost, asks=asks, always=always)
    return None if cost.refusal else cost.intake


def report_on(
    operation: Callable[[Settings, PassRequest, OnProgress | None], ReportT],
    request: PassRequest,
    as_text: Callable[[ReportT], None],
    refusal_prefix: str = "",
) -> None:
    with progress_bar() as on_progress:
        report = operation(Settings.read(), request, on_progress)
    show(report, as_text, refusal=report.refusal and refusal_prefix + report.refusal)


@contextmanager
def progress_bar() -> Iterator[OnProgress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {n_fmt}/{total_fmt} |{bar:30}| {elapsed}, {remaining} left"
    with ExitStack() as shown:
        # Drawn only once there is progress, so that a download's own bar can come first.
        open_bar = cache(lambda: shown.enter_context(tqdm(bar_format=layout, total=1, leave=False)))

        def update(progress: Progress) -> None:
            bar = open_bar()
            if progress.done < bar.n:  # the next stage
                bar.reset()
            bar.set_description_str(progress.title, refresh=False)
            bar.total = progress.total
            bar.update(progress.done - bar.n)
            bar.refresh()

        yield update
