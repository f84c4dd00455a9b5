"""Removing what Oko installed. No route offers this."""

import importlib.util
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import psycopg

from oko import footprint
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line
from oko_api.operations.connection import registers
from oko_api.operations.fleet.connections import disconnect_all, list_connections
from oko_api.operations.fleet.workers import stop_services
from oko_api.operations.lessons.files import files_holding
from oko_api.operations.lessons.lessons import retire_lesson
from oko_store.lessons import lessons
from oko_store.scope import Scope
from oko_workers import running
from oko_workers.services import units
from oko_workers.services.backup import back_up
from oko_workers.services.embedded import Services
from oko_workers.services.postgres import Postgres

_ROUNDS = 4


@dataclass(frozen=True)
class Rule:
    lesson: str
    rule: str
    files: list[Path]


@dataclass(frozen=True)
class Installation:
    processes: list[int]
    services: list[str]
    """Oko's own that are running."""
    units: list[Path]
    plugins: list[Path]
    """The agents' settings files that name one."""
    data: list[Path]
    cache: list[Path]
    has_store: bool
    """Whether there is one that `oko backup` can save."""
    rules: list[Rule]
    rules_unread: str | None
    kept: list[str]

    @property
    def is_empty(self) -> bool:
        return not (
            self.processes or self.units or self.plugins or self.data or self.cache or self.rules
        )


@dataclass(frozen=True)
class Uninstallation:
    found: Installation
    package_command: str
    removed: bool = False
    rules_removed: bool = False
    backup: Path | None = None
    cautions: tuple[str, ...] = ()


def find_installation(settings: Settings, *, keep_cache: bool) -> Installation:
    home, cache_dir = settings.home, settings.cache_dir
    data, cache = _data(settings), footprint.in_cache(cache_dir)
    connections = list_connections(settings)
    own = [*data, *cache, *(each.folder for each in connections)]
    others = {path for root in (home, cache_dir) for path in footprint.others_in(root, own)}
    kept = _kept(settings, own, sorted(others - {home, cache_dir}))
    if cache and (keep_cache or running.is_cache_used_elsewhere(settings)):
        kept.append(f"The cache in {cache_dir}" + ", which another home uses" * (not keep_cache))
        cache = []
    has_store = Postgres(settings).folder in data
    services = [name for name in ("postgres", "redis") if Services(settings).status(name).running]
    rules, unread = [], None
    try:
        rules = _rules(settings) if has_store or settings.database_url else []
    except (Refusal, psycopg.Error) as error:  # a broken store must not keep anyone from leaving
        unread = one_line(str(error), 300)
    if has_store and not services:
        Services(settings).stop()
    return Installation(
        processes=[process.pid for process in running.processes_of(settings)],
        services=services,
        units=units.installed_units(settings),
        plugins=[each.settings_file for each in connections],
        data=data,
        cache=cache,
        has_store=has_store,
        rules=rules,
        rules_unread=unread,
        kept=kept,
    )


def uninstall(
    settings: Settings, found: Installation, backup: Path | None, *, remove_rules: bool
) -> Uninstallation:
    """Deletes the store last, so that a run which fails can be repeated."""
    if backup:
        _back_up(settings, found, backup)
    try:
        for rule in found.rules if remove_rules else []:
            retire_lesson(settings, rule.lesson, "Oko was uninstalled")
        # First whatever would start the workers again.
        cautions = [units.remove_unit(settings, unit) for unit in found.units]
        disconnect_all(settings)
        cautions.append(_stop_and_remove(settings, with_cache=bool(found.cache)))
    except Refusal as refusal:
        saved = f" (the backup is in {backup})" if backup else ""
        raise Refusal(f"Oko is not wholly removed{saved}: {refusal}") from None
    said = tuple(filter(None, cautions))
    return Uninstallation(found, package_command(), True, remove_rules, backup, said)


def package_command() -> str:
    """Returns the command that removes the package, by what installed it."""
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return "pipx uninstall oko"
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return "uv tool uninstall oko"
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "uninstall", "oko"])
    return shlex.join(["uv", "pip", "uninstall", "--python", sys.executable, "oko"])


def _stop_and_remove(settings: Settings, *, with_cache: bool) -> str | None:
    """Ends only once all is stopped and nothing is left. Returns a caution, if there is one.

    Any command starts the services, even one that begins while they are being removed.
    """
    caution = None
    for _ in range(_ROUNDS):
        running.stop(running.processes_of(settings))
        # Stopping a late server also leaves the lock by which its files are known as Oko's.
        if footprint.is_a_home(settings.home) or running.servers_of(settings):
            stop_services(settings)
        running.stop(running.servers_of(settings))
        if with_cache and running.is_cache_used_elsewhere(settings):
            with_cache = False
            caution = f"the cache in {settings.cache_dir} stays, as another home now uses it"
        cache, data = footprint.in_cache(settings.cache_dir) if with_cache else [], _data(settings)
        if not (cache or data):
            return caution
        footprint.remove(settings.cache_dir, cache)
        footprint.remove(settings.home, data)
    raise Refusal("something keeps starting Oko; stop that, and run this again")


def _data(settings: Settings) -> list[Path]:
    """Leaves out Oko's own store while an outside one is in use, since no backup would hold it."""
    unused = Postgres(settings).folder if settings.database_url else None
    return [path for path in footprint.in_home(settings.home) if path != unused]


def _back_up(settings: Settings, found: Installation, file: Path) -> None:
    try:
        for path in (*found.data, *found.cache, *(c.folder for c in list_connections(settings))):
            if file.resolve().is_relative_to(path.resolve()):
                raise Refusal(f"{file} would be removed with {path}; name a file elsewhere")
        back_up(settings, file)
    except (Refusal, OSError, psycopg.Error) as error:
        raise Refusal(
            f"nothing was removed, as the backup failed: {error}. --no-backup goes on without one"
        ) from None


def _rules(settings: Settings) -> list[Rule]:
    with registers(settings) as connection:
        stored = lessons.newest_first(connection, Scope())
    found = (
        Rule(
            each.id,
            each.rule,
            [f.path for f in files_holding(settings, each) if f.has_rule(each.mark)],
        )
        for each in stored
        if each.host == settings.host
    )
    return [rule for rule in found if rule.files]


def _kept(settings: Settings, own: list[Path], others: list[Path]) -> list[str]:
    kept = ["Your agents' transcripts"]
    if settings.database_url:
        kept.append("The Postgres that OKO_DATABASE_URL names, with Oko's tables in it")
    if settings.redis_url:
        kept.append("The Redis that OKO_REDIS_URL names")
    if settings.provider_path not in own and settings.provider_path.exists():
        kept.append(f"{settings.provider_path}, which can hold your model's key")
    links = (path for path in own if path.is_symlink() and path.name != "sockets")
    kept += [f"{link.resolve()}, as only the link to it is removed" for link in links]
    if others:
        more = f" and {len(others) - 5:,} more" * (len(others) > 5)
        kept.append(f"What is yours, or in no backup: {', '.join(map(str, others[:5]))}{more}")
    return kept
