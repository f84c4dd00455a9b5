"""Connecting Oko to Claude Code and Codex. No route offers this: it changes the user's files."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from oko.connecting import plugin
from oko.connecting.cautions import cautions
from oko.connecting.connection import FOLDER, Connection, records
from oko.connecting.programs import PROGRAMS
from oko.files import private_folder
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.hook import EVENTS

_LOCK_SECONDS = 120


@dataclass(frozen=True)
class Connected:
    program: str
    settings_file: Path
    plugin_folder: Path
    all_products: bool
    cautions: list[str]


@dataclass(frozen=True)
class Disconnected:
    program: str
    settings_files: list[Path]
    """Those that the plugin was taken out of."""


def this_oko() -> Path:
    """Returns the running command. Its links are not followed, since an upgrade repoints them."""
    return Path(shutil.which(sys.argv[0]) or sys.argv[0]).absolute()


def plan_connection(settings: Settings, runtime: str) -> Connection:
    """Returns the connection that `connect` would make, or refuses. It changes nothing."""
    connection = Connection.here(settings, runtime)
    title = connection.program.title
    if connection.executable is None:
        raise Refusal(f"{runtime} is not on PATH; install {title}, and try again")
    if "${" in str(settings.home):
        raise Refusal(f"{title} would expand the ${{ in {settings.home}; move OKO_HOME")
    if connection.is_anothers:
        raise Refusal(
            f"{title} already has a plugin of Oko's, from {connection.source}; "
            f"`oko connect {runtime} --undo` removes it"
        )
    return connection


def connect(settings: Settings, runtime: str, *, all_products: bool) -> Connected:
    connection = plan_connection(settings, runtime)
    try:
        with _lock(settings):
            connection.install(_files(connection), this_oko(), all_products=all_products)
    except (Refusal, OSError) as error:
        raise Refusal(
            f"{connection.program.title} is not connected: {error}; "
            f"mend that or update it, and run `oko connect {runtime}` again"
        ) from None
    found = cautions(connection, EVENTS, Path.cwd())
    return Connected(runtime, connection.settings_file, connection.folder, all_products, found)


def is_connected(settings: Settings, runtime: str) -> bool:
    return bool(records(settings, runtime))


def has_connection(settings: Settings) -> bool:
    return is_connected(settings, "*")


def list_connections(settings: Settings, runtime: str | None = None) -> list[Connection]:
    """Returns this home's connections, to one program or to all."""
    return [Connection.of_record(settings, path) for path in records(settings, runtime or "*")]


def plan_undo(settings: Settings, runtime: str) -> list[Connection]:
    """Returns this home's connections to the program, or else one that a lost home left in it."""
    here = Connection.here(settings, runtime)
    return list_connections(settings, runtime) or [here] * bool(here.source)


def disconnect(settings: Settings, runtime: str) -> Disconnected:
    return _remove(settings, runtime, plan_undo(settings, runtime))


def disconnect_all(settings: Settings) -> list[Disconnected]:
    """Undoes each of `list_connections`, and leaves alone those of any other home."""
    found = {runtime: list_connections(settings, runtime) for runtime in PROGRAMS}
    return [_remove(settings, runtime, each) for runtime, each in found.items() if each]


def check_connection(connection: Connection) -> list[str]:
    """Refuses one that cannot work, and else returns its cautions. It starts nothing."""
    runtime, kept = connection.runtime, connection.kept
    flag = " --all-products" * bool(kept and kept.all_products)
    again = f"run `oko connect {runtime}{flag}`"
    launcher = connection.folder / plugin.LAUNCHER
    if not (kept and connection.is_enabled and launcher.exists()):
        raise Refusal(
            f"Oko's plugin is missing, or is not enabled in {connection.settings_file}; "
            f"{again}, or `oko connect {runtime} --undo`"
        )
    if not os.access(kept.oko, os.X_OK):
        raise Refusal(f"the plugin runs {kept.oko}, which is gone, so no guard holds; {again}")
    stale = {
        f"the plugin runs another Oko, {kept.oko}": Path(kept.oko).resolve()
        != this_oko().resolve(),
        "the plugin is not as this Oko writes it": not connection.has_files(_files(connection)),
        "the plugin has other settings for the store": not plugin.has_same_store(
            launcher.read_text("utf-8", "replace"), connection.settings
        ),
    }
    found = cautions(connection, EVENTS, Path.cwd())
    return found + [f"{cause}; {again}" for cause, holds in stale.items() if holds]


def _files(connection: Connection) -> dict[str, str]:
    return plugin.files(connection.folder, connection.runtime, EVENTS)


def _remove(settings: Settings, runtime: str, connections: list[Connection]) -> Disconnected:
    for connection in connections:
        with _lock(settings):
            connection.remove()
    return Disconnected(runtime, [each.settings_file for each in connections])


@contextmanager
def _lock(settings: Settings) -> Iterator[None]:
    private_folder(settings.home)
    try:
        with FileLock(private_folder(settings.home / FOLDER) / "lock", timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise Refusal("another `oko connect` is still running; wait for it to end") from None
