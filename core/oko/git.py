"""Reading a git checkout that the operator named. Nothing here changes it."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from oko.refusals import NotFound, Refusal
from oko.text import one_line, storable

_SECONDS = 120
# Whatever its configuration says, git is to run no program and fetch nothing.
_GIT = ("git", "--no-pager", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color")


@dataclass(frozen=True)
class Checkout:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name.removesuffix(".git")

    def commit(self, revision: str) -> str:
        """The full id of the commit that a branch, a tag or a short id names."""
        wanted = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        found = self.git("rev-parse", *wanted, none_is=1).strip()
        if not re.fullmatch("[0-9a-f]{40,64}", found):
            raise NotFound(f"{self.path} has no commit {revision}; commit or fetch it first")
        return found

    def parent(self, commit: str) -> str | None:
        return self.git("rev-parse", "--verify", "--quiet", f"{commit}^", none_is=1).strip() or None

    def diff(self, commit: str) -> str:
        """The commit's patch against its first parent."""
        trees = (parent, commit) if (parent := self.parent(commit)) else ("--root", commit)
        return self.git("diff-tree", "-p", "-M", "--no-commit-id", *_PLAIN_DIFF, *trees)

    def paths_with(self, text: str, commit: str) -> list[str]:
        """The text files that hold these exact characters."""
        search = ("-I", "-l", "-z", "-F", "--no-textconv", "--no-color", "-e", text, commit, "--")
        listed = self.git("grep", *search, none_is=1).split("\0")
        return sorted(storable(name.removeprefix(f"{commit}:")) for name in listed if name)

    def files_of(self, commit: str) -> list[str]:
        """The files that the commit changed against its first parent."""
        trees = (parent, commit) if (parent := self.parent(commit)) else ("--root", commit)
        return self._names("diff-tree", "-r", "--no-commit-id", "--name-only", "-z", *trees)

    def files_at(self, commit: str) -> list[str]:
        return self._names("ls-tree", "-r", "--full-tree", "--name-only", "-z", commit)

    def blame(self, commit: str, path: str, line: int) -> str:
        """The commit that last changed that line."""
        # With `blame.ignoreRevsFile` set and that file absent, git would refuse.
        lines = ("--porcelain", "--no-textconv", "--no-ignore-revs-file", "-L", f"{line},{line}")
        return self.git("blame", *lines, commit, "--", path).partition(" ")[0]

    def _names(self, *arguments: str) -> list[str]:
        return [storable(name) for name in self.git(*arguments).split("\0") if name]

    def contains(self, later: str, commit: str) -> bool:
        """Whether `commit` is in the history of `later`. False if a rewrite removed it."""
        return (
            self.has(commit) and self.git("merge-base", later, commit, none_is=1).strip() == commit
        )

    def has(self, commit: str) -> bool:
        return bool(self.git("rev-parse", "--verify", "--quiet", f"{commit}^{{commit}}", none_is=1))

    def first_tag_with(self, commit: str) -> str | None:
        listed = self.git("tag", "--no-column", "--sort=creatordate", "--contains", commit)
        return next(iter(listed.split()), None)

    def git(self, *arguments: str, none_is: int = 0) -> str:
        """Runs git and returns its output. The exit status `none_is` means nothing was found."""
        # A hook's GIT_DIR would otherwise redirect every command to the hook's own repository.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        try:
            ended = subprocess.run(
                [*_GIT, "-C", str(self.path), *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"},
                timeout=_SECONDS,
            )
        except FileNotFoundError:
            raise Refusal("git is not installed, and Oko reads revisions with it") from None
        except subprocess.TimeoutExpired:
            raise Refusal(f"git {arguments[0]} took over {_SECONDS} s in {self.path}") from None
        if ended.returncode not in (0, none_is):
            raise Refusal(f"git cannot read {self.path}: {one_line(ended.stderr, 300)}")
        return ended.stdout


@dataclass(frozen=True)
class Revision:
    checkout: Checkout
    commit: str

    def __str__(self) -> str:
        return f"{self.checkout.name}@{self.commit}"
