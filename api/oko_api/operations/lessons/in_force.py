"""Copying the guards of applied lessons to the file that `oko hook` reads."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

from oko.folders import remotes_of
from oko.guards.in_force import FILE, ActiveGuard, write_in_force
from oko.masking import mask
from oko.products import main_checkout
from oko.settings import Settings
from oko_api.operations.connection import changing
from oko_store.database import Connection
from oko_store.lessons import lessons
from oko_store.scope import Scope

P = ParamSpec("P")
T = TypeVar("T")


def guards_in_force(connection: Connection, settings: Settings) -> list[ActiveGuard]:
    found = []
    for lesson in lessons.newest_first(connection, Scope()):
        if lesson.state == "applied" and lesson.guard:
            folders = lessons.directories_of(connection, lesson.product) if lesson.product else []
            active = ActiveGuard(
                lesson=lesson.id,
                guard=lesson.guard,
                rule=mask(lesson.rule),  # as approved, since anyone may have edited its file
                words=lessons.words_behind(connection, lesson),
                product=lesson.product,
                folders=folders,
                remotes=_remotes(settings, folders),
                paused_until=lesson.paused_until,
            )
            found.append(active)
    return found


def rewrite_guards(settings: Settings) -> None:
    """Brings the hook's file up to date. The lock keeps an older list from replacing a newer."""
    with changing(settings) as connection:
        guards = guards_in_force(connection, settings)
        if guards or (settings.home / FILE).exists():
            write_in_force(settings.home, guards)


def rewrites_guards(change: Callable[P, T]) -> Callable[P, T]:
    """Rewrites the hook's file once the change, which takes `settings` first, is committed."""

    @wraps(change)
    def rewriting(*args: P.args, **kwargs: P.kwargs) -> T:
        result = change(*args, **kwargs)
        rewrite_guards(cast(Settings, args[0] if args else kwargs["settings"]))
        return result

    return rewriting


def _remotes(settings: Settings, folders: list[str]) -> list[str]:
    checkouts = {main_checkout(Path(folder), settings.user_home) for folder in folders}
    return sorted({remote for each in checkouts if each for remote in remotes_of(each / ".git")})
