"""The commits that a tool call made, as far as the call and its result show."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from oko.guards.acts import Act
from oko.guards.commands import Invocation

COMMIT_LINE = r"^\[([^\]\n]+?) (?:\(root-commit\) )?([0-9a-f]{7,64})\] ([^\n]*)"
"""Postgres reads this pattern too."""

_COMMIT = re.compile(COMMIT_LINE, re.MULTILINE)
_SUMMARY = re.compile(r"\n (?:\d+ files? changed|Author:|Committer:|Date:)")
_WORD = r"""("[^"\n]+"|'[^'\n]+'|[^\s;&|)]+)"""
_OPTION = re.compile(r"^(?:workdir|cwd): (.+)$", re.MULTILINE)
_CD = re.compile(rf"(?:^|[;&(]) *cd +{_WORD}", re.MULTILINE)
_GIT_C = re.compile(rf"\bgit +-C +{_WORD}(?: +-c +\S+)* +(?:commit|cherry-pick|revert)")
_COMMITTING = re.compile(r"\bgit\b[^\n;&|]* (?:commit|cherry-pick|revert)\b")
_QUIET = [Invocation.of(["git", "commit", flag], is_pattern=True) for flag in ("-q", "--quiet")]
_MESSAGE = re.compile(r"-[a-z]*m|--message")
_HERE_DOCUMENT = re.compile(r"\bcommit\b[^\n]{0,200}<<[^\n]{1,200}\n(.*)")
_NOT_COMMITTED = re.compile(r"^(?:nothing (?:added )?to commit|no changes added|fatal:)", re.M)


@dataclass(frozen=True)
class Reported:
    branch: str | None
    revision: str | None
    """With `branch`, None where git was told to print nothing."""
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


def quiet_commits(act: Act, output: str, *, has_failed: bool) -> list[Reported]:
    """Finds each `git commit -q` that worked. A log that follows it can give its revision."""
    if "commit" not in act.line:
        return []
    found, first_lines = [], iter(_HERE_DOCUMENT.findall(act.line))
    for run in act.runs:
        if "--dry-run" in run.words or not any(quiet.matches(run.words) for quiet in _QUIET):
            continue
        subject = _subject(run.words) or next(first_lines, "").strip()
        logged = re.search(rf"^([0-9a-f]{{7,64}}) (?:\(.*\) )?{re.escape(subject)}$", output, re.M)
        if (run.is_proven and not has_failed) or (
            not _NOT_COMMITTED.search(output) and (logged or not has_failed)
        ):
            found.append(Reported(None, logged[1] if logged and subject else None, subject))
    return found


def _subject(words: list[str]) -> str:
    messages = (
        word.removeprefix("--message=")
        for before, word in pairwise(words)
        if _MESSAGE.fullmatch(before) or word.startswith("--message=")
    )
    message = next(messages, "").strip()
    return "" if message.startswith("$(") else message.partition("\n")[0]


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
