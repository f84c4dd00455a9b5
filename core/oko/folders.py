"""Whether work in a directory is work on a folder: in it, below it, or in a worktree of it."""

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from oko.products import is_checkout, main_checkout

_REMOTE = re.compile(r"^\s*url\s*=\s*(\S+)", re.MULTILINE)
_BEFORE_HOST = re.compile(r"^(?:[a-z+]+://)?(?:[^/@]+@)?")


def spellings(path: str) -> set[Path]:
    """The path as written and with its links followed, since a transcript may record either."""
    found = {Path(os.path.normpath(path.replace("\\", "/")))}
    with suppress(OSError, ValueError):
        found |= {Path(os.path.realpath(each)) for each in found if each.is_absolute()}
    return found


class Folder:
    def __init__(self, path: str, user_home: Path) -> None:
        self._spellings, self._user_home = spellings(path), user_home

    def holds(self, directory: str, remote: str | None = None) -> bool:
        """A directory that is gone is also known by what git recorded of it, and by its remote."""
        places = spellings(directory)
        places |= {*filter(None, map(self._in_main_checkout, places))}
        if any(place.is_relative_to(own) for place in places for own in self._with_worktrees):
            return True
        is_gone = not os.path.lexists(directory)
        return is_gone and remote is not None and repository(remote) in self._remotes

    def _in_main_checkout(self, place: Path) -> Path | None:
        """Returns the same place in the checkout that this worktree belongs to."""
        if checkout := main_checkout(place, self._user_home):
            top = next(filter(is_checkout, (place, *place.parents)))
            return checkout / place.relative_to(top)
        return None

    @cached_property
    def _git_folders(self) -> list[Path]:
        """Those of the folder's own checkout, and of the checkouts directly in it."""
        found: list[Path] = []
        for own in self._spellings:
            with suppress(OSError, ValueError):
                found += [*own.glob(".git"), *own.glob("*/.git")]
        return found

    @cached_property
    def _with_worktrees(self) -> set[Path]:
        found = set(self._spellings)
        for git in self._git_folders:
            with suppress(OSError):
                links = (_text_of(file).strip() for file in git.glob("worktrees/*/gitdir"))
                found |= {Path(link).parent for link in links if link.startswith("/")}
        return found

    @cached_property
    def _remotes(self) -> set[str]:
        return {remote for git in self._git_folders for remote in remotes_of(git)}


def remotes_of(git_folder: Path) -> set[str]:
    return {repository(url) for url in _REMOTE.findall(_text_of(git_folder / "config"))}


def repository(url: str) -> str:
    """Spells a remote the same way over SSH and HTTPS."""
    return _BEFORE_HOST.sub("", url.lower()).replace(":", "/").rstrip("/").removesuffix(".git")


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace") if path.is_file() else ""
    except OSError:
        return ""
