"""`oko demo`: a whole run on made-up sessions, in a home of its own."""

import shutil
from collections.abc import Callable
from importlib.resources import files

from oko.files import private_folder
from oko.model.declaration import chosen_service
from oko.settings import SOURCE_VARIABLES, Settings
from oko_api.filters import Filters
from oko_api.operations.fleet.run import RunReport, run, run_request
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.fleet.workers import stop_services
from oko_api.operations.judging.model_service import use_embedded

_FOLDERS = {"claude": ".claude/projects/demo", "codex": ".codex/sessions"}
_NOT_INHERITED = {*SOURCE_VARIABLES, "OKO_DATABASE_URL", "OKO_REDIS_URL"}


def demo(
    settings: Settings, say: Callable[[str], None], on_progress: OnProgress | None
) -> RunReport:
    """Runs on made-up sessions in a fresh home, and reports.

    With no model chosen it asks the embedded judge, and leaves the operator's choice as it is.
    """
    home, is_chosen = settings.demo_home, chosen_service(settings) is not None
    inherited = {k: v for k, v in settings.environment.items() if k not in _NOT_INHERITED}
    own = Settings.read(
        inherited
        | {
            "HOME": str(home / "user"),
            "OKO_HOME": str(home),
            "OKO_CACHE_DIR": str(settings.cache_dir),
            "OKO_JUDGE_PROVIDER_PATH": str(settings.provider_path) if is_chosen else "",
        }
    )
    stop_services(own)
    if home.exists():
        shutil.rmtree(home)
    private_folder(settings.home)
    private_folder(home)
    for runtime, folder in _FOLDERS.items():
        for session in (files("oko_api") / "demo" / runtime).iterdir():
            (private_folder(own.user_home / folder) / session.name).write_bytes(
                session.read_bytes()
            )
    try:
        if not is_chosen:
            use_embedded(own, None, None, say)
        return run(own, run_request(Filters(), judge=True), on_progress)
    finally:
        stop_services(own)
