"""Which product a session worked on. Its directory has often been deleted since."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

_BY_MAP = "your map of"
_WORKTREES = re.compile(r"/(?:\.claude/worktrees|\.worktrees)/")
# A root, a home, or a folder in either that commonly holds many products.
_SHARED_FOLDER = re.compile(
    r"(?:[a-z]:)?(?:/(?:home|users)(?:/[^/]+)?|/root)?"
    r"(?:/(?:code|desktop|dev|developer|documents|downloads|git|github|opt|projects|repos|src|srv"
    r"|tmp|work|workspaces?))*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Product:
    name: str
    reason: str


def resolve_product(
    directory: str | None, remote: str | None, user_home: Path, mapped: Mapping[str, str]
) -> Product:
    """Names a directory's product. `mapped`, the operator's map, covers worktrees too."""
    checkout = main_checkout(Path(directory), user_home) if directory else None
    for place in (Path(each) for each in (directory, checkout) if each):
        for folder in map(str, (place, *place.parents)):
            if folder in mapped:
                return Product(mapped[folder], f"{_BY_MAP} {folder}")
    if checkout:
        return Product(checkout.name.removesuffix(".git"), f"the checkout at {checkout}")
    if remote and (name := _last_part(remote).removesuffix(".git")):
        return Product(name, "the remote recorded in the transcript")
    before, *worktree = _WORKTREES.split((directory or "").replace("\\", "/"), maxsplit=1)
    if name := _last_part(before):
        reason = "the path before its worktree folder" if worktree else "the folder's name"
        return Product(name, reason)
    return Product("unknown", "the transcript names no directory")


def project_folder(directory: str, user_home: Path) -> str:
    """Returns the directory's checkout, or else the directory without any worktree folder."""
    checkout = main_checkout(Path(directory), user_home)
    return str(checkout) if checkout else _WORKTREES.split(directory, maxsplit=1)[0] or directory


def is_shared_folder(folder: str) -> bool:
    return bool(_SHARED_FOLDER.fullmatch(folder.rstrip("/")))


def is_by_map(reason: str) -> bool:
    return reason.startswith(_BY_MAP)


def main_checkout(directory: Path, user_home: Path) -> Path | None:
    """The checkout that holds the directory; for a worktree, its main one.

    Reads git's files and never runs git: a transcript can name any directory, and git obeys
    the configuration it finds there.
    """
    if not directory.is_absolute():
        return None
    try:
        for folder in (directory, *directory.parents):
            # A home kept in git for its dotfiles is not the product of everything under it.
            if folder == user_home or not folder.name:
                return None
            if is_checkout(folder):
                return _checkout_of_link(folder) if (folder / ".git").is_file() else folder
    except (OSError, ValueError):
        pass
    return None


def is_checkout(folder: Path) -> bool:
    """Whether it is a checkout's top folder. An empty `.git`, which a sandbox leaves, is none."""
    # Unlike those of `Path`, these do not raise on a folder that cannot be read.
    git = folder / ".git"
    return os.path.isfile(git) or os.path.lexists(git / "HEAD")  # noqa: PTH113


def _checkout_of_link(folder: Path) -> Path:
    git_dir = folder / (folder / ".git").read_text("utf-8").removeprefix("gitdir:").strip()
    if git_dir.parent.name != "worktrees":  # a submodule is its own checkout
        return folder
    common = git_dir.parent.parent.resolve()
    return common.parent if common.name.startswith(".") else common


def _last_part(path: str) -> str:
    return re.split(r"[/:]", path.rstrip("/"))[-1][:200]


def session_directory(worked_in: Mapping[str, int]) -> str | None:
    """Chooses a session's directory, given how many records name each, in order of first use.

    It is the commonest, or the folder from which the session went down into that one.
    """
    commonest = max(worked_in, key=worked_in.__getitem__, default=None)
    if commonest is None:
        return None
    earlier = takewhile(lambda directory: directory != commonest, worked_in)
    return next((folder for folder in earlier if _is_part_of(commonest, folder)), commonest)


def _is_part_of(directory: str, folder: str) -> bool:
    """Whether the directory is a plain subfolder of that one, and no product of its own."""
    inner, outer = (path.replace("\\", "/").rstrip("/") for path in (directory, folder))
    if not inner.startswith(f"{outer}/") or _SHARED_FOLDER.fullmatch(outer):
        return False
    below = Path(inner[len(outer) + 1 :])
    steps = (below, *below.parents[:-1])
    is_own = any(is_checkout(Path(outer, step)) for step in steps)
    return not is_own and not _WORKTREES.search(inner, len(outer))
