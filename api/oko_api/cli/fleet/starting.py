"""What the commands that start a pass share: detaching, the progress bar and the exit status."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from typing import Protocol, TypeVar

from oko.settings import Settings
from oko_api.cli.judging.coverage import print_estimate
from oko_api.cli.options import PassOptions
from oko_api.cli.output import say, show
from oko_api.operations import fleet as operations


class Report(Protocol):
    @property
    def refusal(self) -> str | None: ...


ReportT = TypeVar("ReportT", bound=Report)


def run_and_report(
    operation: Callable[
        [Settings, operations.starting.PassRequest, operations.waiting.OnProgress | None], ReportT
    ],
    request: operations.starting.PassRequest,
    as_text: Callable[[ReportT], None],
    options: PassOptions,
    refusal_prefix: str = "",
) -> None:
    from oko_api.operations.judging.estimate import estimate

    settings, request = Settings.read(), replace(request, max_tokens=options.max_tokens)
    if options.detach:
        show(operations.starting.detach(settings, request), lambda started: say(started.pass_id))
    elif options.dry_run:
        report_on(estimate, request, print_estimate)
    else:
        report_on(operation, request, as_text, refusal_prefix)


def report_on(
    operation: Callable[
        [Settings, operations.starting.PassRequest, operations.waiting.OnProgress | None], ReportT
    ],
    request: operations.starting.PassRequest,
    as_text: Callable[[ReportT], None],
    refusal_prefix: str = "",
) -> None:
    with progress_bar() as on_progress:
        report = operation(Settings.read(), request, on_progress)
    show(report, as_text, refusal=report.refusal and refusal_prefix + report.refusal)


@contextmanager
def progress_bar() -> Iterator[operations.waiting.OnProgress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {n_fmt}/{total_fmt} |{bar:30}| {elapsed}, {remaining} left"
    with ExitStack() as shown:
        # Drawn only once there is progress, so that a download's own bar can come first.
        open_bar = cache(lambda: shown.enter_context(tqdm(bar_format=layout, total=1, leave=False)))

        def update(progress: operations.waiting.Progress) -> None:
            bar = open_bar()
            if progress.done < bar.n:  # the next stage
                bar.reset()
            bar.set_description_str(progress.title, refresh=False)
            bar.total = progress.total
            bar.update(progress.done - bar.n)
            bar.refresh()

        yield update
