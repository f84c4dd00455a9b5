"""What the commands that start a pass share: detaching, the progress bar and the exit status."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol, TypeVar

from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.cli.output import say, show
from oko_api.operations.passing import Order, detach
from oko_api.operations.waiting import OnProgress, Progress

_STAGE_NAMES = {
    "intake": "Indexing",
    "reading": "Reading",
    "reflection": "Reflecting",
    "settlement": "Settling",
}


class Report(Protocol):
    @property
    def refusal(self) -> str | None: ...


ReportT = TypeVar("ReportT", bound=Report)


def carry_out(
    operation: Callable[[Settings, Order, OnProgress | None], ReportT],
    order: Order,
    as_text: Callable[[ReportT], None],
    *,
    as_json: bool,
    detached: bool,
    refusal_prefix: str = "",
) -> None:
    settings = Settings.read()
    if detached:
        show(detach(settings, order), as_json, lambda started: say(started.pass_id))
        return
    with progress_bar() as on_progress:
        report = operation(settings, order, on_progress)
    show(report, as_json, as_text)
    if report.refusal:
        raise Refusal(refusal_prefix + report.refusal)


@contextmanager
def progress_bar() -> Iterator[OnProgress | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    layout = "{desc} {n_fmt}/{total_fmt} |{bar:30}| {elapsed}, {remaining} left"
    with tqdm(desc="Starting", total=1, bar_format=layout, leave=False) as bar:

        def update(progress: Progress) -> None:
            name = _STAGE_NAMES.get(progress.stage, progress.stage)
            if (bar.desc, bar.total) != (name, progress.total):
                bar.set_description_str(name, refresh=False)
                bar.reset(progress.total)
            bar.update(progress.done - bar.n)
            bar.refresh()

        yield update
