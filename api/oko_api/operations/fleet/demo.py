"""`oko demo`: a whole run on made-up sessions, in a home of its own."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import oko_api
from oko.files import private_folder
from oko.lake.discovery import Discovery
from oko.model.declaration import chosen_service, required_service
from oko.model.recording import EMPTY_USER_HOME, RECORDED, REPLAYED, read_answers
from oko.refusals import Refusal
from oko.settings import SOURCE_VARIABLES, Settings
from oko_api.filters import Filters
from oko_api.operations.fleet.run import RunReport, run, run_request
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.fleet.workers import stop_services
from oko_api.operations.judging.model_service import use_embedded
from oko_api.operations.lessons.preferences import list_preferences
from oko_store.lessons.preferences import Preference

_PACKAGED = Path(oko_api.__file__).with_name("demo")
ANSWERS = _PACKAGED / "answers.jsonl"
# Oldest first, each under its runtime's name.
_SESSIONS = (
    "claude/demo-discount.jsonl",
    "codex/demo-orders.jsonl",
    "claude/demo-export.jsonl",
    "codex/demo-receipts.jsonl",
)
_STORES = ("OKO_DATABASE_URL", "OKO_REDIS_URL")


@dataclass(frozen=True)
class DemoReport(RunReport):
    preferences: list[Preference]
    recorded: bool
    """Whether its answers were replayed, with no model asked."""


def demo(
    settings: Settings, say: Callable[[str], None], on_progress: OnProgress | None
) -> DemoReport:
    """Has the chosen judge read the sessions, and reports.

    With no model chosen it asks the embedded judge, and leaves the operator's choice as it is.
    """
    is_chosen = chosen_service(settings) is not None
    with _fresh_home(settings, _for_judge(settings, is_chosen=is_chosen)) as own:
        if not is_chosen:
            use_embedded(own, None, None, say)
        return _report(own, _run(own, _SESSIONS, on_progress), recorded=False)


def replay(
    settings: Settings, on_progress: OnProgress | None, answers: Path = ANSWERS
) -> DemoReport:
    """Runs on recorded answers, with none of the operator's settings, and reports."""
    read_answers(answers)  # refuses a damaged one before anything is started
    environment = {
        name: value
        for name, value in settings.environment.items()
        if name == "OKO_SERVICES_BIN" or not name.startswith(("OKO_", "BRAMA_", *SOURCE_VARIABLES))
    }
    environment["HOME"] = str(settings.demo_home / EMPTY_USER_HOME)
    with _fresh_home(settings, environment) as own:
        private_folder(own.user_home)
        shutil.copyfile(answers, own.home / REPLAYED)
        return _report(own, _run_in_turn(own, on_progress), recorded=True)


def record(settings: Settings, on_progress: OnProgress | None) -> bytes:
    """Has the chosen judge answer the prompts of a replay, and returns the recording."""
    required_service(settings)
    with _fresh_home(settings, _for_judge(settings, is_chosen=True)) as own:
        recorded = own.home / RECORDED
        recorded.touch()
        try:
            report = _run_in_turn(own, on_progress)
            if not report.complete:
                causes = (report.refusal, *(failure.cause for failure in report.failures))
                raise Refusal(next(filter(None, causes), "some of it is not judged yet"))
            return recorded.read_bytes()
        finally:
            recorded.unlink()


def _for_judge(settings: Settings, *, is_chosen: bool) -> dict[str, str]:
    """The operator's environment, whose home a judge may need for its credentials."""
    inherited = {k: v for k, v in settings.environment.items() if k not in _STORES}
    return inherited | {"OKO_JUDGE_PROVIDER_PATH": str(settings.provider_path) if is_chosen else ""}


@contextmanager
def _fresh_home(settings: Settings, environment: dict[str, str]) -> Iterator[Settings]:
    """Yields the settings of a home that holds only the sessions, and then stops its services."""
    home = settings.demo_home
    own = Settings.read(
        environment | {"OKO_HOME": str(home), "OKO_CACHE_DIR": str(settings.cache_dir)}
    )
    stop_services(own)
    if home.exists():
        shutil.rmtree(home)
    private_folder(settings.home)
    private_folder(home)
    for session in _SESSIONS:
        copy = home / "sessions" / session
        private_folder(copy.parent)
        shutil.copyfile(_PACKAGED / session, copy)
    try:
        yield own
    finally:
        stop_services(own)


def _run(own: Settings, sessions: tuple[str, ...], on_progress: OnProgress | None) -> RunReport:
    found = Discovery()
    for runtime in dict.fromkeys(Path(session).parent.name for session in sessions):
        names = tuple(Path(session).name for session in sessions)
        found.search(own.home / "sessions" / runtime, runtime, names)
    return run(own, replace(run_request(Filters()), files=found), on_progress)


def _run_in_turn(own: Settings, on_progress: OnProgress | None) -> RunReport:
    """Gives each session a pass of its own, and reports them as one.

    A prompt shows what other sessions have left: open requests, preferences, the names of shapes.
    Side by side, that would depend on which worker came first.
    """
    reports: list[RunReport] = []
    judged: Counter[str] = Counter()
    for session in _SESSIONS:
        reports.append(last := _run(own, (session,), on_progress))
        judged.update(last.judged)
        if not last.complete:
            break
    intake = replace(
        last.intake,
        roots=sorted({root for report in reports for root in report.intake.roots}),
        files=sum(report.intake.files for report in reports),
        read=sum(report.intake.read for report in reports),
        events=sum(report.intake.events for report in reports),
    )
    new = [defect.id for defect in last.defects]
    return replace(last, judged=dict(judged), intake=intake, new_defects=new)


def _report(own: Settings, report: RunReport, *, recorded: bool) -> DemoReport:
    preferences = list_preferences(own, Filters())
    return DemoReport(**vars(report), preferences=preferences, recorded=recorded)
