"""Whether an edited path lies in a checkout, and whether a glob covers it."""

import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from os.path import lexists
from pathlib import Path

from oko.guards.edits import Edit
from oko.products import main_checkout

_WORKTREE = re.compile(r"^(?:\.claude/worktrees|\.worktrees)/[^/]+/")
_REMEMBERED = 65_536
_WILDCARD = re.compile(r"[*?\[]")


@lru_cache(maxsize=_REMEMBERED)
def covers(glob: str, edit: Edit, directory: str | None) -> bool:
    """As in `.gitignore`, a bare name counts at any depth, and a folder covers what is in it."""
    if glob.startswith(("/", "~/", "../")):
        start = _checkout_of(directory)[0] if directory and glob.startswith("../") else "/"
        whole = posixpath.normpath(posixpath.join(start, _at_home(glob)))
        wanted, paths = _names(whole), [*_spellings(edit.path)]
    elif edit.is_tree and directory and _takes_along(glob, edit.path, directory):
        return True
    else:
        anywhere = ["**"] if "/" not in glob.rstrip("/") else []
        wanted, paths = anywhere + _names(posixpath.normpath(glob)), in_checkout(edit, directory)
    return any(_matches(wanted, _names(path), edit.is_tree) for path in paths)


def in_checkout(edit: Edit, directory: str | None) -> list[str]:
    """Spells the path from the top of the directory's checkout, or of a worktree of it."""
    return [inside for _, inside in _places(edit.path, directory)]


@lru_cache(maxsize=_REMEMBERED)
def worktrees_of(path: str, directory: str | None) -> frozenset[str]:
    """The top of the worktree that holds the path, if it is one of the directory's checkout."""
    return frozenset(real for top, _ in _places(path, directory) for real in _spellings(top))


def _places(path: str, directory: str | None) -> Iterator[tuple[str, str]]:
    if not directory:
        return
    top, main = _checkout_of(directory)
    for spelled in _spellings(path):
        own_top, own_main = _checkout_of(posixpath.dirname(spelled)) if main else (top, None)
        for root in [own_top] if main and own_main == main else _spellings(top):
            if f"{spelled}/".startswith(prefix := root.rstrip("/") + "/"):
                inside = spelled[len(prefix) :]
                nested = found[0] if (found := _WORKTREE.match(inside)) else ""
                yield (prefix + nested).rstrip("/") or "/", inside[len(nested) :]


def _takes_along(glob: str, folder: str, directory: str) -> bool:
    """Whether removing the folder removes the whole checkout, or a protected name right in it."""
    top = _checkout_of(directory)[0]
    if any(f"{top}/".startswith(each.rstrip("/") + "/") for each in _spellings(folder)):
        return True
    name = glob.rstrip("/")
    is_inside = bool(in_checkout(Edit(folder), directory))
    return is_inside and "/" not in name and _is_there(f"{_at_home(folder)}/{name}")


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


def _matches(wanted: list[str], names: list[str], is_tree: bool) -> bool:
    if is_tree and names[-1:] == ["*"]:  # it empties the folder
        names = names[:-1]
    reached = {0}  # how many of the glob's parts the names so far can have used up
    for name in names:
        for at in sorted(reached):
            while wanted[at : at + 1] == ["**"] and at + 1 < len(wanted):
                reached.add(at := at + 1)
        if len(wanted) in reached:
            return True
        staying = {at for at in reached if wanted[at] == "**"}
        reached = staying | {at + 1 for at in reached if _is_named(wanted[at], name)}
        if not reached:
            return False
    is_above = is_tree and not any(map(_WILDCARD.search, wanted[: len(names)]))
    return len(wanted) in reached or (is_above and wanted[:1] != ["**"])


def _is_named(part: str, name: str) -> bool:
    return part == name or fnmatchcase(name, part)


def _at_home(path: str) -> str:
    return os.path.expanduser("~") + path[1:] if path.startswith("~") else path  # noqa: PTH111


@lru_cache(maxsize=_REMEMBERED)
def _spellings(path: str) -> tuple[str, ...]:
    """The path as written, and with its links followed."""
    path = _at_home(path)
    if not _is_there(path) and "/" in path[1:]:
        folder, _, name = path.rpartition("/")
        return tuple(f"{each.rstrip('/')}/{name}" for each in _spellings(folder))
    try:
        return tuple({path, os.path.realpath(path)})
    except (OSError, ValueError, RecursionError):
        return (path,)


@lru_cache(maxsize=_REMEMBERED)
def _is_there(path: str) -> bool:
    """A backtest names many paths whose folders are gone, and asks the disk once for them all."""
    folder = path.rpartition("/")[0]
    return (not folder or _is_there(folder)) and lexists(path)


@lru_cache(maxsize=_REMEMBERED)
def _checkout_of(directory: str) -> tuple[str, Path | None]:
    """The top of the directory's checkout, and its main one. With none, the directory stands in."""
    top = directory = _at_home(directory)
    while top and not _is_there(f"{top}/.git"):
        top = top.rpartition("/")[0]
    main = main_checkout(Path(top), Path(_at_home("~"))) if top else None
    return top if main else directory, main
