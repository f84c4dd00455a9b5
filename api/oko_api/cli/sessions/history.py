"""The steps of `oko setup` that show the transcripts, and let a person leave folders out."""

from __future__ import annotations

import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted, storable
from oko_api.cli.output import age, cell, note, say, table
from oko_api.cli.sessions.exclusions import keep_out
from oko_api.operations import sessions as operations
from oko_api.wording import agent_name

if TYPE_CHECKING:
    from oko.lake.history import History

_FOLDERS_SHOWN = 15
_NUMBERS = re.compile(r"[0-9]{1,9}(?:[ ,]+[0-9]{1,9})*,?")


def print_history(settings: Settings, history: History) -> None:
    times: dict[str, list[datetime]] = defaultdict(list)
    for each in history.found:
        times[agent_name(each.runtime)].append(each.written)
    table(
        ("agent", "transcripts", "newest", "oldest"),
        ((agent, f"{len(own):,}", age(own[0]), age(own[-1])) for agent, own in times.items()),
        empty="None were found. Oko looked in:",
    )
    if not times:
        for root in history.roots:
            say(f"  {_short(settings, str(root))}", dim=True)
    for unread in history.unread[:1]:
        first = f"{cell(unread.path)}: {cell(unread.cause)}"
        say(f"{len(history.unread):,} more cannot be read, such as {first}")


def ask_folders(settings: Settings, history: History) -> None:
    """Lists the projects, and excludes each that is named until the answer is blank."""
    folders = [folder for folder, _ in history.folders.most_common()]
    excluded = operations.exclusions.excluded_among(settings, folders)
    folders = [folder for folder in folders if folder not in excluded]
    say("A folder that you leave out is never stored and never sent, nor is anything below it.")
    if history.opened < len(history.found):
        say(f"These are the folders of {history.opened:,} of your transcripts.")
    shown = _FOLDERS_SHOWN
    _print_folders(settings, history, folders, shown)
    question = "Numbers or a path to leave out, or Enter to go on"
    while answer := click.prompt(question, "", show_default=False, err=True).strip():
        if answer == "all" and len(folders) > shown:
            _print_folders(settings, history, folders, shown := len(folders))
            continue
        try:
            for name in _named(storable(answer), folders[:shown]):
                keep_out(settings, name, asks=True, is_typed=name not in folders)
        except Refusal as refusal:
            note(f"That was not left out: {refusal}")


def print_excluded(settings: Settings) -> None:
    names = [
        _short(settings, each.name) for each in operations.exclusions.list_exclusions(settings)
    ]
    say(f"Left out: {', '.join(names) or 'nothing'}. `oko products exclude` changes that.")


def _print_folders(settings: Settings, history: History, folders: list[str], most: int) -> None:
    for number, folder in enumerate(folders[:most], 1):
        count = counted(history.folders[folder], "transcript")
        say(f"  {number:2}  {_short(settings, folder)} ({count})")
    if others := len(folders[most:]):
        say(f"      and {others:,} more; `all` lists them", dim=True)


def _named(answer: str, folders: list[str]) -> list[str]:
    if not _NUMBERS.fullmatch(answer):
        if re.search(r"[ ,][/~]", answer):  # as one path it would exclude nothing
            raise Refusal("give one path at a time")
        return [answer]
    numbers = [int(number) for number in re.findall("[0-9]+", answer)]
    if unknown := [number for number in numbers if not 1 <= number <= len(folders)]:
        raise Refusal(f"no folder is numbered {unknown[0]}")
    return [folders[number - 1] for number in numbers]


def _short(settings: Settings, folder: str) -> str:
    is_own = Path(folder).is_relative_to(settings.user_home)
    return cell(Path("~", Path(folder).relative_to(settings.user_home)) if is_own else folder)
