"""`oko demo`: a whole run on made-up sessions, in a home of its own."""

import shutil
from importlib.resources import files

from oko.files import private_folder
from oko.settings import SOURCE_VARIABLES, Settings
from oko_api.filters import Filters
from oko_api.operations.run import RunReport, run, run_order
from oko_api.operations.waiting import OnProgress
from oko_workers.services.embedded import Services

_FOLDERS = {"claude": ".claude/projects/demo", "codex": ".codex/sessions"}
_NOT_INHERITED = {*SOURCE_VARIABLES, "OKO_DATABASE_URL", "OKO_REDIS_URL"}


def demo(settings: Settings, on_progress: OnProgress | None) -> RunReport:
    """Starts afresh each time, so that it always shows the model that is chosen now."""
    home = settings.demo_home
    inherited = {k: v for k, v in settings.environment.items() if k not in _NOT_INHERITED}
    own = Settings.read(
        inherited
        | {
            "HOME": str(home / "user"),
            "OKO_HOME": str(home),
            "OKO_CACHE_DIR": str(settings.cache_dir),
            "OKO_JUDGE_PROVIDER_PATH": str(settings.provider_path),
        }
    )
    services = Services(own)
    services.stop()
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
        return run(own, run_order(Filters(), judge=True), on_progress)
    finally:
        services.stop()
