"""Backing up the embedded store to one file, and restoring it."""

import shutil
import subprocess
import tempfile
import zipfile
import zlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from oko import hosts
from oko.files import private_folder
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line
from oko_store.database import connect
from oko_store.migrate import migrate
from oko_store.sessions import sessions
from oko_workers.services.embedded import Services
from oko_workers.services.postgres import Postgres

_DUMP = "store.dump"
# Not the model's declaration, which holds a key.
_DECLARATIONS = ("sources.json", "definitions/*.toml")
# The names under which the store knows each machine.
_HOSTS = f"{hosts.FOLDER}/[0-9a-f]*"


@dataclass(frozen=True)
class Backup:
    file: Path
    sessions: int
    messages: int
    declarations: list[str]


@dataclass(frozen=True)
class Restored(Backup):
    replaced: Path | None
    """Where the store and the declarations that it replaced now lie."""


def back_up(settings: Settings, file: Path) -> Backup:
    """Writes a snapshot of the store and the declarations to a new file. Workers can go on."""
    _refuse_outside(settings)
    if file.exists():
        raise Refusal(f"{file} already exists; name a new file")
    if not file.parent.is_dir():
        raise Refusal(f"{file.parent} is no folder; create it first")
    if Postgres(settings).version() is None:
        raise Refusal(f"{settings.home} has no store yet; check OKO_HOME")
    url = Services(settings).url("postgres")
    names = _files_in(settings.home, *_DECLARATIONS)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".oko-backup-") as folder:
        counts, dump, draft = _counts(url), Path(folder, _DUMP), Path(folder, "draft")
        _run(settings, "pg_dump", "--format=custom", f"--file={dump}", f"--dbname={url}")
        draft.touch(0o600)
        with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
            archive.write(dump, _DUMP)
            for name in (*names, *_files_in(settings.home, _HOSTS)):
                archive.write(settings.home / name, name)
        draft.rename(file)
    return Backup(file, *counts, names)


def restore(settings: Settings, file: Path, *, replacing: bool) -> Restored:
    """Builds a new store from the file and swaps it in, so that a bad file changes nothing."""
    _refuse_outside(settings)
    current = Postgres(settings).folder
    if current.exists() and not replacing:
        raise Refusal(
            f"{settings.home} already has a store; give --replace to set it aside, "
            "or restore into another OKO_HOME"
        )
    with tempfile.TemporaryDirectory(dir=private_folder(settings.home), prefix="restore-") as name:
        staging = replace(settings, home=Path(name))
        names = _unpack(file, staging.home)
        try:
            url = Services(staging).url("postgres")
            dump = str(staging.home / _DUMP)
            _run(
                staging, "pg_restore", "--no-owner", "--single-transaction", f"--dbname={url}", dump
            )
            counts = _counts(url)
        finally:
            Services(staging).stop()
        replaced = settings.home / f"replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
        with Services(settings).held_stopped():
            stale = _files_in(settings.home, *_DECLARATIONS) if replacing else []
            store = str(current.relative_to(settings.home))
            for moved in {*names, *stale, *_files_in(staging.home, _HOSTS), store}:
                _move(settings.home / moved, replaced / moved)
                _move(staging.home / moved, settings.home / moved)
    return Restored(file, *counts, names, replaced if replaced.exists() else None)


def _unpack(file: Path, folder: Path) -> list[str]:
    try:
        with zipfile.ZipFile(file) as archive:
            archive.extract(_DUMP, folder)
            for name in archive.namelist():
                if any(Path("/", name).match(f"/{each}") for each in (*_DECLARATIONS, _HOSTS)):
                    archive.extract(name, folder)
    except (zipfile.BadZipFile, KeyError, EOFError, zlib.error, RuntimeError):
        raise Refusal(f"{file} is no whole backup of Oko's; nothing was changed") from None
    return _files_in(folder, *_DECLARATIONS)


def _files_in(home: Path, *patterns: str) -> list[str]:
    return [str(path.relative_to(home)) for each in patterns for path in home.glob(each)]


def _move(source: Path, target: Path) -> None:
    if source.exists():
        private_folder(target.parent)
        shutil.move(source, target)


def _counts(url: str) -> tuple[int, int]:
    with connect(url) as connection:
        migrate(connection)
        catalogue = sessions.catalogue(connection)
    return catalogue.sessions, catalogue.messages


def _refuse_outside(settings: Settings) -> None:
    if settings.database_url:
        raise Refusal(
            "OKO_DATABASE_URL names an outside database; use its own pg_dump and pg_restore"
        )


def _run(settings: Settings, program: str, *arguments: str) -> None:
    postgres = Postgres(settings)
    ended = subprocess.run(
        [postgres.program(program), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=postgres.environment(),
    )
    if ended.returncode:
        raise Refusal(f"{program} failed: {one_line(ended.stderr.decode(errors='replace'), 400)}")
