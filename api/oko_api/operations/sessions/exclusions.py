"""Keeping a folder or a product out: never stored, and never sent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from oko.folders import spellings
from oko.lake.checkpoints import directories_in
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.text import storable
from oko_actors.registers.exclusions import Rules
from oko_actors.registers.mechanisms import refresh_mechanism
from oko_api.operations.connection import registers, retry_on_deadlock
from oko_api.operations.lessons.in_force import rewrites_guards
from oko_store.database import Connection
from oko_store.defects import shapes
from oko_store.sessions import exclusions, forgetting, products
from oko_store.sessions.exclusions import FOLDER, PRODUCT, Exclusion, Rule


def list_exclusions(settings: Settings) -> list[Exclusion]:
    with registers(settings) as connection:
        return exclusions.entries(connection)


def excluded_among(settings: Settings, folders: list[str]) -> set[str]:
    with registers(settings) as connection:
        rules = Rules(connection, settings)
        return {folder for folder in folders if rules.covering([folder])}


@rewrites_guards
@retry_on_deadlock
def exclude(settings: Settings, name: str, only: str | None = None) -> list[Exclusion]:
    """Excludes what the name stands for, and returns that.

    A bare name can be both kinds, here and below, unless `only` names one.
    """
    with _changing(settings) as connection:
        meant = [each for each in _meanings(connection, name) if only in (None, each[0])]
        for kind, spelled in meant:
            rule = exclusions.add(connection, kind, spelled)
            own = Rules(connection, settings, only=rule)
            covered = {
                key
                for key, directories, checkpoint in exclusions.stored_directories(connection)
                if own.covering({*directories, *directories_in(checkpoint)})
            }
            exclusions.cover(connection, rule, covered)
            exclusions.cover_asks(connection, rule)
        return [each for each in exclusions.entries(connection) if (each.kind, each.name) in meant]


@rewrites_guards
@retry_on_deadlock
def forget_excluded(settings: Settings, name: str, only: str | None = None) -> int:
    """Removes the stored sessions of an exclusion, and returns how many there were."""
    with _changing(settings) as connection:
        keys: set[str] = set()
        for rule in _rules_named(connection, name, only):
            exclusions.cover_asks(connection, rule)
            exclusions.drop_asks(connection, rule)
            own = exclusions.stored_keys(connection, rule)
            exclusions.cover(connection, rule, own)
            keys.update(own)
        for key in sorted(keys):
            forgetting.forget(connection, key)
        # The exclusion keeps them out from here on, so that removing it is all it takes.
        forgetting.drop_tombstones(connection, list(keys))
        for shape_id in shapes.drop_unused(connection):
            refresh_mechanism(connection, shape_id)
        return len(keys)


@rewrites_guards
@retry_on_deadlock
def include(settings: Settings, name: str, only: str | None = None) -> list[Exclusion]:
    """Removes an exclusion, and returns those that remain."""
    with _changing(settings) as connection:
        for rule in _rules_named(connection, name, only):
            exclusions.remove(connection, rule)
        return exclusions.entries(connection)


@contextmanager
def _changing(settings: Settings) -> Iterator[Connection]:
    with registers(settings) as connection, connection.transaction():
        exclusions.hold(connection)
        yield connection


def _meanings(connection: Connection, name: str) -> list[tuple[str, str]]:
    """A path may be of a folder that is gone. A bare name must be known, lest a typo look safe."""
    folder, meant = _as_folder(name), []
    if "/" in name or name.startswith("~") or os.path.isdir(folder):  # noqa: PTH112 (never raises)
        meant.append((FOLDER, folder))
    if product := products.find(connection, name):
        meant.append((PRODUCT, product[1]))
    if not meant:
        raise NotFound(
            f"{name} is no folder here, and no repository that Oko knows; give the folder's "
            "whole path, or a name from `oko products list`"
        )
    return meant


def _rules_named(connection: Connection, name: str, only: str | None) -> list[Rule]:
    folder, product = spellings(_as_folder(name)), products.find(connection, name)
    found = [
        rule
        for rule in exclusions.rules(connection)
        if only in (None, rule.kind)
        and (
            spellings(rule.name) & folder
            if rule.kind == FOLDER
            else product and products.find(connection, rule.name) == product
        )
    ]
    if not found:
        raise NotFound(f"{name} is not excluded; `oko products exclude` lists what is")
    return found


def _as_folder(name: str) -> str:
    folder = os.path.normpath(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111 (never raises)
    if storable(folder) != folder:
        raise Refusal("that folder's path is not valid UTF-8; exclude a folder above it")
    return folder
