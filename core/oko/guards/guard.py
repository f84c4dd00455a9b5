"""A guard: the part of a lesson that is enforced. It is data, and never code."""

from dataclasses import dataclass

from oko.refusals import Refusal
from oko.shell import simple_commands
from oko.text import printable

STOP_COMMAND, PROTECT, CHECK_BEFORE_FINISH = KINDS = (
    "stop_command",
    "protect",
    "check_before_finish",
)
_LONGEST_PATTERN = 300


@dataclass(frozen=True)
class Guard:
    kind: str
    """`stop_command`, `protect` or `check_before_finish`."""
    pattern: str

    def __str__(self) -> str:
        """Says what it does."""
        return {
            STOP_COMMAND: f"stops `{self.pattern}`",
            PROTECT: f"protects `{self.pattern}`",
            CHECK_BEFORE_FINISH: f"wants `{self.pattern}` to pass before finishing",
        }[self.kind]


def flag_of(kind: str) -> str:
    return "--" + kind.replace("_", "-")


def checked(kind: str, pattern: str) -> Guard:
    """Returns the guard, or refuses one that could not match as its author means it to."""
    if kind not in KINDS:
        raise Refusal(f"no kind of guard is named {kind}; choose from {', '.join(KINDS)}")
    pattern = pattern.strip()
    if fault := _fault_of(kind, pattern):
        example = {STOP_COMMAND: "git branch -D", PROTECT: "migrations/*.sql"}.get(kind)
        raise Refusal(f'{fault}; for example, {flag_of(kind)} "{example or "make test"}"')
    return Guard(kind, pattern)


def _fault_of(kind: str, pattern: str) -> str | None:
    if not pattern:
        return "the guard is blank"
    if len(pattern) > _LONGEST_PATTERN or "\n" in pattern or printable(pattern) != pattern:
        return f"a guard is one line of text, of at most {_LONGEST_PATTERN} characters"
    if kind == PROTECT:
        if pattern.startswith(("!", "$")) or ("{" in pattern and "," in pattern):
            return "a glob has `*`, `**`, `?` and `[…]`, and no `!`, variable or `{a,b}`"
        return None
    commands = simple_commands(pattern)
    if not commands or any(words[0][:1] in ("", "-") for words in commands):
        return "give a program and its arguments, with no redirection, substitution or open quote"
    if kind == STOP_COMMAND and len(commands) > 1:
        return "a guard stops one command, not a list or a pipeline"
    return None
