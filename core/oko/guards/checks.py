"""Whether a command that looks like a check really runs it, and in which folder."""

import re
from itertools import pairwise

from oko.guards.acts import Run
from oko.guards.commands import Invocation, program_of
from oko.guards.edits import resolved

_FOLDER_OPTIONS = frozenset(
    ["-C", "--chdir", "--cwd", "--dir", "--directory", "--manifest-path", "--prefix", "--project"]
)
# With one of these, a command succeeds whatever the state of the code.
_IDLE = re.compile(
    r"-h|-V|--(?:help|version|dry-run|just-print|recon|question|touch|ignore-errors"
    r"|collect-only|co|fixtures|markers|list|listTests|no-run)"
)
_IDLE_IN_MAKE = re.compile(r"-[BdekrRsSw]*[hinqtv][a-zA-Z]*\d*")


def runs_check(wanted: Invocation, run: Run) -> bool:
    """Whether it is the wanted command, with no added option that makes it check nothing."""
    if not wanted.matches(run.words):
        return False
    is_make = program_of(run.words[0]) in ("make", "gmake", "just")
    return not any(
        _IDLE.fullmatch(word) or (is_make and _IDLE_IN_MAKE.fullmatch(word))
        for word in run.words[1:]
        if word not in wanted.options
    )


def folder_of(run: Run) -> str | None:
    """Where it works, after options such as `make -C`. None if that cannot be told."""
    folder = run.directory
    for word, following in pairwise([*run.whole, ""]):
        option, _, value = word.partition("=")
        if word.startswith("-C"):
            option, value = "-C", word[2:]
        if option in _FOLDER_OPTIONS:
            folder = resolved(folder, value or following)
    return folder
