"""Programs from conda-forge, installed once into the cache and shared between homes."""

import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

from oko.files import private_folder
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line

# The room that conda packages leave in their binaries for the path they are installed at.
_LONGEST_PREFIX = 255


def installed(settings: Settings, name: str, specs: list[str], *, offline: str) -> Path:
    """Installs the packages if need be, and returns their `bin` folder.

    `offline` is the advice to give if the download fails.
    """
    programs = settings.cache_dir / "programs"
    prefix, marker = programs / name, programs / name / ".installed"
    if _is_installed(marker):
        return prefix / "bin"
    if len(bytes(prefix)) > _LONGEST_PREFIX:
        raise Refusal(
            f"programs cannot be installed at a path longer than {_LONGEST_PREFIX} bytes, as "
            f"{prefix} is; set OKO_CACHE_DIR to a shorter one"
        )
    with FileLock(private_folder(programs) / f"{name}.lock"):
        if not _is_installed(marker):
            shutil.rmtree(prefix, ignore_errors=True)
            _install(settings, prefix, specs, offline)
            marker.write_text(str(marker), "utf-8", "surrogateescape")
    return prefix / "bin"


def _is_installed(marker: Path) -> bool:
    """Whether an install finished at this very path, which the programs have compiled in."""
    return marker.exists() and marker.read_text("utf-8", "surrogateescape") == str(marker)


def _install(settings: Settings, prefix: Path, specs: list[str], offline: str) -> None:
    on_terminal = sys.stderr.isatty()
    if on_terminal:
        print(f"Installing {' and '.join(specs)} from conda-forge, once.", file=sys.stderr)
    # In its own process, so that the installer's threads and memory end with it.
    result = subprocess.run(
        [sys.executable, "-P", "-m", "oko.programs.installer", prefix, *specs],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if on_terminal else subprocess.DEVNULL,
        env=settings.environment,
        check=False,
    )
    if result.returncode:
        cause = one_line(result.stdout.decode(errors="replace"), 400) or "the installer was killed"
        raise Refusal(
            f"{' and '.join(specs)} could not be installed from conda-forge: {cause}. "
            f"Try again when online, or {offline}"
        )
