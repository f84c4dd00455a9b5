"""`oko triage`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.lessons.preferences import print_preferences
from oko_api.cli.line_input import read_line
from oko_api.cli.output import JsonCommand, chosen_form, complain, say, show
from oko_api.cli.reports.findings import print_defects, print_tasks
from oko_api.filters import Filters
from oko_api.operations import judging as operations
from oko_api.triage_keys import Key, keys_for, outcome, undone

if TYPE_CHECKING:
    from oko_store.defects.defect_lists import Defect
    from oko_store.lessons.preferences import Preference
    from oko_store.tasks.task_lists import Task

    Finding = Task | Defect | Preference

_MOVES = {"j": "Next", "k": "Previous", "u": "Undo", "q": "Quit"}


@click.command(cls=JsonCommand)
@options.filters
@click.option("--undo", is_flag=True, help="Only take back the latest decision, mark or dismissal.")
@options.by
def triage(filters: Filters, undo: bool, by: str) -> None:
    """Step through new findings, and keep or dismiss each with one key.

    New are the owed tasks, open defects and preferences that you have not decided on. Without a
    terminal, or with --json, it lists them.
    """
    settings = Settings.read()
    if undo:
        show(operations.triage.undo(settings), lambda made: say(undone(made.findings)))
        return
    found = operations.triage.new_findings(settings, filters)
    if found.in_order and chosen_form() == "text" and sys.stdin.isatty() and sys.stdout.isatty():
        _Steps(settings, found.in_order, by).run()
    else:
        show(found, _print_all)


class _Steps:
    def __init__(self, settings: Settings, findings: list[Finding], by: str) -> None:
        self._settings, self._findings, self._by = settings, findings, by
        self._place = 0
        """An index, or one past the last, where the last decision can still be undone."""
        self._decisions: dict[int, int] = {}
        """Their ids by place, oldest first."""

    def run(self) -> None:
        while (pressed := self._ask()) != "q":
            try:
                self._act(pressed)
            except Refusal as refusal:
                complain(str(refusal))
        left = len(self._findings) - len(self._decisions)
        say(f"\n{counted(len(self._decisions), 'finding')} decided, {left:,} still new.")

    def _keys(self) -> dict[str, Key]:
        if self._place == len(self._findings):
            return {}
        finding = self._findings[self._place]
        return {each.key: each for each in keys_for(finding.id, finding.state)}

    def _ask(self) -> str:
        if self._place < len(self._findings):
            say(f"\n{self._place + 1:,} of {len(self._findings):,}", dim=True)
            _print(self._findings[self._place])
        else:
            say("\nThat was the last one.")
        choices, moves = {key: each.label for key, each in self._keys().items()}, dict(_MOVES)
        if self._place == len(self._findings):
            del moves["j"]
        say()
        for labels in filter(None, (choices, moves)):
            say("  ".join(f"[{key}] {label}" for key, label in labels.items()))
        try:
            # A paste or an arrow key arrives as several characters, and so decides nothing.
            while (pressed := click.getchar()) not in choices | moves:
                if not pressed:
                    return "q"
        except EOFError:
            return "q"
        return pressed

    def _act(self, pressed: str) -> None:
        if pressed == "j":
            self._move(range(self._place + 1, len(self._findings)), len(self._findings))
        elif pressed == "k":
            self._move(range(self._place - 1, -1, -1), self._place)
        elif pressed == "u":
            self._undo()
        else:
            self._decide(self._keys()[pressed].action)

    def _move(self, places: range, otherwise: int) -> None:
        self._place = next((each for each in places if each not in self._decisions), otherwise)

    def _decide(self, action: str) -> None:
        reason = None
        if action == "dismiss":
            if (typed := read_line("Reason (Enter for none, Esc to cancel): ")) is None:
                say("Cancelled.", bold=True)
                return
            reason = typed.strip() or None
        finding = self._findings[self._place].id
        made = operations.triage.decide(self._settings, finding, action, reason, self._by)
        self._decisions[self._place] = made.id
        say(outcome(made.findings[0], made.action), bold=True)
        self._act("j")

    def _undo(self) -> None:
        if not self._decisions:
            raise Refusal("nothing is decided yet; `oko triage --undo` undoes an earlier decision")
        place, decision = self._decisions.popitem()
        say(undone(operations.triage.undo(self._settings, decision).findings), bold=True)
        self._place = place


def _print(finding: Finding) -> None:
    from oko_store.defects.defect_lists import Defect
    from oko_store.tasks.task_lists import Task

    if isinstance(finding, Task):
        print_tasks([finding])
    elif isinstance(finding, Defect):
        print_defects([finding])
    else:
        print_preferences([finding])


def _print_all(found: operations.triage.NewFindings) -> None:
    if not found.in_order:
        say("No finding is new. `oko run` judges your latest sessions.")
        return
    for finding in found.in_order:
        _print(finding)
    say(f"\n{counted(len(found.in_order), 'new finding')}. In a terminal, keys decide on each.")
