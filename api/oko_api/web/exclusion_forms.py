"""The forms that keep a folder or a repository out. The API has no route for them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.operations.declaration import Id, Offset
from oko_api.operations.sessions import exclusions
from oko_api.operations.sessions.products import list_products
from oko_api.operations.validation import Request
from oko_store.sessions.exclusions import FOLDER, Exclusion


class _Named(Request):
    name: Id


class _Counted(_Named):
    sessions: Offset
    """How many the confirmation spoke of."""


@dataclass(frozen=True)
class Entry:
    own: Exclusion
    covered: list[Exclusion]
    """All that its name stands for: a repository's is also a folder's, where the server runs."""

    @property
    def stored_sessions(self) -> int:
        return sum(each.stored_sessions for each in self.covered)

    @property
    def words(self) -> str:
        return _in_words(self.covered)


def entries(settings: Settings) -> list[Entry]:
    found = exclusions.list_exclusions(settings)
    return [
        Entry(own, [each for each in found if each.name in (own.name, os.path.abspath(own.name))])  # noqa: PTH100 (keeps links)
        for own in found
    ]


def exclude(settings: Settings, given: Mapping[str, object]) -> str:
    """Takes no relative path, since a browser is in no folder."""
    name = _Named.model_validate(given).name
    known = (each.name.lower() for each in list_products(settings))
    if not name.startswith(("/", "~/")) and name.lower() not in known:
        raise NotFound(
            f"Oko knows no repository named {name}; choose one from the list, "
            "or give a folder's whole path, such as ~/clients/acme"
        )
    added = exclusions.exclude(settings, name)
    said = [f"Oko keeps out {_in_words(added)}: never stored, and never sent."]
    if any(each.kind == FOLDER and not os.path.isdir(each.name) for each in added):  # noqa: PTH112 (never raises)
        said.append("No such folder is on this machine now, so check its spelling.")
    if held := max(each.stored_sessions for each in added):
        said.append(f"It already holds {counted(held, 'session')} of it: see below to forget that.")
    return " ".join(said)


def forget(settings: Settings, given: Mapping[str, object]) -> str:
    asked = _Counted.model_validate(given)
    if (held := _entry(settings, asked.name).stored_sessions) > asked.sessions:
        raise Refusal(
            f"nothing was forgotten, since Oko now holds {counted(held, 'session')} of it; "
            "confirm that number"
        )
    return f"Forgot {counted(exclusions.forget_excluded(settings, asked.name), 'session')}."


def include(settings: Settings, given: Mapping[str, object]) -> str:
    entry = _entry(settings, _Named.model_validate(given).name)
    exclusions.include(settings, entry.own.name)
    return f"Oko no longer keeps out {entry.words}. The next run reads its sessions."


def _entry(settings: Settings, name: str) -> Entry:
    for entry in entries(settings):
        if entry.own.name == name:
            return entry
    raise NotFound(f"{name} is not kept out now")


def _in_words(found: list[Exclusion]) -> str:
    kinds = ("folder" if each.kind == FOLDER else "repository" for each in found)
    return " and ".join(f"the {kind} {each.name}" for kind, each in zip(kinds, found, strict=True))
