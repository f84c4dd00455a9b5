"""The forms that keep a folder or a repository out. The API has no route for them."""

import os
from collections.abc import Mapping

from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.operations.declaration import Id, Offset
from oko_api.operations.sessions import exclusions
from oko_api.operations.sessions.products import list_products
from oko_api.operations.validation import Request
from oko_store.sessions.exclusions import FOLDER, PRODUCT, Exclusion, kind_words


class _Named(Request):
    name: Id


class _Counted(_Named):
    sessions: Offset
    """How many the confirmation spoke of."""


def exclude(settings: Settings, given: Mapping[str, object]) -> str:
    """Takes no relative path, since a browser is in no folder."""
    name = _Named.model_validate(given).name
    known = (each.name.lower() for each in list_products(settings))
    if _kind_of(name) == PRODUCT and name.lower() not in known:
        raise NotFound(
            f"Oko knows no repository named {name}; choose one from the list, "
            "or give a folder's whole path, such as ~/clients/acme"
        )
    [added] = exclusions.exclude(settings, name, _kind_of(name))
    said = [f"Oko keeps out {in_words(added)}: never stored, and never sent."]
    if added.kind == FOLDER and not os.path.isdir(added.name):  # noqa: PTH112 (never raises)
        said.append("No such folder is on this machine now, so check its spelling.")
    if held := added.stored_sessions:
        said.append(f"It already holds {counted(held, 'session')} of it: see below to forget that.")
    return " ".join(said)


def forget(settings: Settings, given: Mapping[str, object]) -> str:
    asked = _Counted.model_validate(given)
    entry = _entry(settings, asked.name)
    if (held := entry.stored_sessions) > asked.sessions:
        raise Refusal(
            f"nothing was forgotten, since Oko now holds {counted(held, 'session')} of it; "
            "confirm that number"
        )
    forgotten = exclusions.forget_excluded(settings, entry.name, entry.kind)
    return f"Forgot {counted(forgotten, 'session')}."


def include(settings: Settings, given: Mapping[str, object]) -> str:
    entry = _entry(settings, _Named.model_validate(given).name)
    exclusions.include(settings, entry.name, entry.kind)
    then = "The next run reads those of its sessions that no other entry covers."
    return f"Oko no longer keeps out {in_words(entry)}. {then}"


def in_words(entry: Exclusion) -> str:
    return f"the {kind_words(entry.kind)} {entry.name}"


def _kind_of(name: str) -> str:
    return FOLDER if name.startswith(("/", "~/")) else PRODUCT


def _entry(settings: Settings, name: str) -> Exclusion:
    for entry in exclusions.list_exclusions(settings):
        if entry.name == name:
            return entry
    raise NotFound(f"{name} is not kept out now")
