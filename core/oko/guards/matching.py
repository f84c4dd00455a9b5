"""What a guard matches. The hook and the backtest both ask here."""

from collections.abc import Iterable
from functools import lru_cache

from oko.guards.acts import Act
from oko.guards.commands import Invocation
from oko.guards.globs import covers, in_checkout
from oko.guards.guard import CHECK_BEFORE_FINISH, PROTECT, STOP_COMMAND, Guard
from oko.shell import simple_commands


def stops(guard: Guard, act: Act) -> bool:
    """Whether the guard stops this call. A check before finishing stops none."""
    if guard.kind == PROTECT:
        return any(covers(guard.pattern, edit, act.directory) for edit in act.edits)
    return guard.kind == STOP_COMMAND and any(
        _may_run(wanted, act) and any(map(wanted.matches, act.commands))
        for wanted in _commands_in(guard.pattern)
    )


def is_unchecked(guard: Guard, acts: Iterable[tuple[Act, bool | None]]) -> bool:
    """Whether files of the checkout were edited after the guard's command last passed.

    Each act, oldest first, comes with whether it succeeded: None if no result says.
    """
    if guard.kind != CHECK_BEFORE_FINISH:
        return False
    awaited = set(_commands_in(guard.pattern))
    for act, succeeded in reversed(list(acts)):
        if act.files and succeeded is False:  # a failed shell line may still have written
            continue
        if not (act.may_edit or any(_may_run(wanted, act) for wanted in awaited)):
            continue
        has_check = any(any(map(wanted.matches, act.commands)) for wanted in awaited)
        for run in reversed(act.runs):
            is_log = has_check and run.words[:1] == ["tee"]  # it only keeps the check's output
            if not is_log and any(in_checkout(edit, act.directory) for edit in run.edits):
                return True
            if succeeded and run.is_proven:
                awaited -= {wanted for wanted in awaited if wanted.matches(run.words)}
            if not awaited:
                return False
    return False


@lru_cache(maxsize=256)
def _commands_in(pattern: str) -> tuple[Invocation, ...]:
    commands = simple_commands(pattern) or []
    return tuple(Invocation.of(words, is_pattern=True) for words in commands)


def _may_run(wanted: Invocation, act: Act) -> bool:
    text = act.unquoted
    return wanted.program in text and all(each in text for each in wanted.subcommands)
