"""From `<repository>@<commit>` to a commit that a real checkout holds."""

import re
from pathlib import Path

from oko.git import Checkout, Revision
from oko.products import main_checkout
from oko.refusals import NotFound
from oko.settings import Settings
from oko_store.database import Connection
from oko_store.sessions import products

_AT_REPOSITORY = re.compile(r"(.+)@(?!\{)(.+)")


def revision_named(connection: Connection, settings: Settings, text: str) -> Revision:
    """Finds the commit. The repository is a checkout's name or path, or else the one here."""
    given = _AT_REPOSITORY.fullmatch(text)
    repository, revision = given.groups() if given else (".", text)
    absent = NotFound(
        f"no checkout named {repository} is known here; run this inside it, or give its path, "
        f"as in /path/to/checkout@{revision}"
    )
    for directory, checkout in _checkouts(connection, settings, repository).items():
        try:  # in the directory itself, since a worktree has a HEAD of its own
            return Revision(checkout, Checkout(directory).commit(revision))
        except NotFound as no_commit:
            absent = no_commit
    raise absent


def _checkouts(connection: Connection, settings: Settings, repository: str) -> dict[Path, Checkout]:
    """Finds the repository's checkouts, by the directory that leads to each, likeliest first."""
    if "/" in repository or repository in (".", ".."):
        directory = Path(repository).expanduser().resolve()
        main = main_checkout(directory, settings.user_home) if directory.is_dir() else None
        if main is None:
            raise NotFound(f"{directory} is in no git checkout; give <repository>@<commit>")
        return {directory: Checkout(main)}
    found: dict[Path, Checkout] = {}
    here = Path.cwd()
    for directory in (here, here / repository, *map(Path, products.known_directories(connection))):
        main = main_checkout(directory, settings.user_home)
        if main and Checkout(main).name == repository and Checkout(main) not in found.values():
            found[here if directory == here else main] = Checkout(main)
    return found
