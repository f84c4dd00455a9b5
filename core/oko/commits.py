"""The commits that git reported in a tool's result, and where the call ran."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

COMMIT_LINE = r"^\[([^\]\n]+?) (?:\(root-commit\) )?([0-9a-f]{7,64})\] ([^\n]*)"
"""Postgres reads this pattern too."""

_COMMIT = re.compile(COMMIT_LINE, re.MULTILINE)
_SUMMARY = re.compile(r"\n (?:\d+ files? changed|Author:|Committer:|Date:)")
_WORD = r"""("[^"\n]+"|'[^'\n]+'|[^\s;&|)]+)"""
_OPTION = re.compile(r"^(?:workdir|cwd): (.+)$", re.MULTILINE)
_CD = re.compile(rf"(?:^|[;&(]) *cd +{_WORD}", re.MULTILINE)
_GIT_C = re.compile(rf"\bgit +-C +{_WORD}(?: +-c +\S+)* +(?:commit|cherry-pick|revert)")
_COMMITTING = re.compile(r"\bgit\b[^\n;&|]* (?:commit|cherry-pick|revert)\b")


@dataclass(frozen=True)
class Reported:
    branch: str
    revision: str
    subject: str


def reported_commits(call: str, result: str) -> list[Reported]:
    """Finds the commits that git reported making in a call's result.

    A log's line can look the same, so the call must commit, or git's summary must follow.
    """
    text = result.replace("\r", "")
    return [
        Reported(*found.groups())
        for found in _COMMIT.finditer(text)
        if _COMMITTING.search(call[:20_000]) or _SUMMARY.match(text, found.end())
    ]


def directory_of(call: str, start: str | None) -> str | None:
    """The directory that a call ran in, if it says. It can be relative to the session's."""
    committing = _COMMITTING.search(call[:20_000])
    command = call[: committing.end() if committing else 2_000]
    steps = [start, *_OPTION.findall(call[-2_000:])]
    for word in (*_CD.findall(command), *_GIT_C.findall(command)):
        with suppress(ValueError):
            steps += shlex.split(word)[:1]
    named = [step for step in steps if step]
    # Joining would make a folder of "~".
    from_home = max((n for n, step in enumerate(named) if step.startswith("~")), default=0)
    return str(PurePosixPath(*named[from_home:])) if named else None
