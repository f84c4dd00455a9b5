"""What a guard matches. The hook and the backtest both ask here."""

from collections.abc import Iterable
from functools import lru_cache

from oko.guards.acts import Act, Run
from oko.guards.checks import folder_of, runs_check
from oko.guards.commands import Invocation
from oko.guards.globs import covers, worktrees_of
from oko.guards.guard import CHECK_BEFORE_FINISH, PROTECT, STOP_COMMAND, Guard
from oko.shell import simple_commands

_ANYWHERE = ""


def stops(guard: Guard, act: Act) -> bool:
    """Whether the guard stops this call. A check before finishing stops none."""
    if guard.kind == PROTECT:
        return any(covers(guard.pattern, edit, act.directory) for edit in act.edits)
    return guard.kind == STOP_COMMAND and any(
        _may_run(wanted, act) and any(map(wanted.matches, act.commands))
        for wanted in _commands_in(guard.pattern)
    )


def has_succeeded(is_error: bool | None) -> bool | None:
    """Reads a result's status. One that has none is neither a pass nor a failure."""
    return None if is_error is None else not is_error


def is_unchecked(guard: Guard, acts: Iterable[tuple[Act, bool | None]]) -> bool:
    """Whether a worktree of the checkout was edited after the guard's command last passed in it.

    Each act, oldest first, comes with whether it succeeded: None if no result says.
    """
    if guard.kind != CHECK_BEFORE_FINISH:
        return False
    commands = _commands_in(guard.pattern)
    # A guard that names a place outside the checkout is meant to run there.
    is_placed = any(word.startswith(("/", "~", "..")) for c in commands for word in c.operands)
    passed: dict[Invocation, set[str]] = {wanted: set() for wanted in commands}
    for act, succeeded in reversed(list(acts)):
        if act.files and succeeded is False:  # a failed shell line may still have written
            continue
        if not (act.may_edit or any(_may_run(wanted, act) for wanted in commands)):
            continue
        has_check = any(any(map(wanted.matches, act.commands)) for wanted in commands)
        for run in reversed(act.runs):
            is_log = has_check and run.words[:1] == ["tee"]  # it only keeps the check's output
            for edit in [] if is_log else run.edits:
                edited = worktrees_of(edit.path, act.directory)
                if edited and any(own.isdisjoint({_ANYWHERE, *edited}) for own in passed.values()):
                    return True
            if has_check and succeeded and run.is_proven:
                for wanted in commands:
                    if runs_check(wanted, run):
                        passed[wanted] |= {_ANYWHERE} if is_placed else _worktrees(run, act)
    return False


def _worktrees(run: Run, act: Act) -> frozenset[str]:
    folder = folder_of(run)
    # A file in it, since the top of a worktree lies in another folder.
    return worktrees_of(f"{folder}/file", act.directory) if folder else frozenset()


@lru_cache(maxsize=256)
def _commands_in(pattern: str) -> tuple[Invocation, ...]:
    commands = simple_commands(pattern) or []
    return tuple(Invocation.of(words, is_pattern=True) for words in commands)


def _may_run(wanted: Invocation, act: Act) -> bool:
    text = act.unquoted
    return wanted.program in text and all(each in text for each in wanted.subcommands)
