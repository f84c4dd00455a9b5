"""Whether a command is the one that a guard names, however its options are written."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

_SHORT_OPTIONS = re.compile(r"-[A-Za-z0-9]+")
_MOST_COMBINED = len("-xfdn")
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_GIT_VALUED = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}
_MESSAGE = re.compile(r"-[a-z]*m|--message")
# Their options are words after one dash.
_NEVER_COMBINED = {"find", "go", "java", "terraform", "tofu", "xcodebuild"}
# Their first operand is one of a list, and no subcommand.
_NO_SUBCOMMAND = {"make", "just", "rake", "gradle", "gradlew", "mvn", "mvnw", "rm", "killall"}
_SYNONYMS = {
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "git add": {"--all": "-A", "--force": "-f"},
    "git branch": {"--delete": "-d", "--force": "-f"},
    "git checkout": {"--force": "-f"},
    "git clean": {"--force": "-f"},
    "git commit": {"--no-verify": "-n", "--all": "-a"},
    "git push": {"--force": "-f", "--delete": "-d"},
}


def program_of(word: str) -> str:
    return word.rpartition("/")[2]


def git_subcommand_at(words: Sequence[str]) -> int:
    at = 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _GIT_VALUED else 1
    return at


@dataclass(frozen=True)
class Invocation:
    program: str
    options: frozenset[str]
    operands: tuple[str, ...]
    subcommands: tuple[str, ...]
    """The operands that may be its subcommand: any before them may be an option's value."""

    @classmethod
    def of(cls, words: Sequence[str], *, is_pattern: bool = False) -> Self:
        program = program_of(words[0])
        start = git_subcommand_at(words) if program == "git" else 1
        name = " ".join([program, *words[start : start + 1]]) if program == "git" else program
        options: set[str] = set()
        operands: list[str] = []
        leading, has_options = None, True
        for at in range(start, len(words)):
            word, before = words[at], words[at - 1]
            if name == "git commit" and _MESSAGE.fullmatch(before):
                continue
            if has_options and word.startswith("-") and word not in ("-", "--"):
                options.update(_options_in(program, word, is_pattern))
                continue
            has_options &= word != "--"
            operands.append(posixpath.normpath(word) if "/" in word else word)
            may_be_value = at > start and before.startswith("-") and "=" not in before
            if leading is None and not may_be_value and not word.startswith("+"):
                leading = len(operands)
        synonyms = _SYNONYMS.get(name, {})
        options = {synonyms.get(option, option) for option in options}
        if name == "git branch" and options >= {"-d", "-f"}:
            options = {"-D"} | (options - {"-d", "-f"} if is_pattern else options)
        subcommands = operands[:leading]
        if is_pattern:
            is_named = start < len(words) and _SUBCOMMAND.fullmatch(words[start])
            subcommands = operands[:1] if is_named and program not in _NO_SUBCOMMAND else []
        return cls(program, frozenset(options), tuple(operands), tuple(subcommands))

    def matches(self, words: Sequence[str]) -> bool:
        """Whether the command has this pattern's program and options, and its operands in order."""
        if not words or program_of(words[0]) != self.program:
            return False
        given = self.of(words)
        remaining = iter(given.operands)
        return (
            self.options <= given.options
            and all(each in given.subcommands for each in self.subcommands)
            and all(operand in remaining for operand in self.operands)
        )


def _options_in(program: str, word: str, is_pattern: bool) -> list[str]:
    if program in _NEVER_COMBINED or not _SHORT_OPTIONS.fullmatch(word):
        return [word] if is_pattern else [word, word.partition("=")[0]]
    letters = [f"-{letter}" for letter in word[1:]]
    if is_pattern:
        return letters if len(word) <= _MOST_COMBINED else [word]
    return [word, *letters]
