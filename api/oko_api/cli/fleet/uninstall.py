"""`oko uninstall`."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

import click

from oko.footprint import size_of
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import counted
from oko_api.cli import options
from oko_api.cli.output import (
    JsonCommand,
    chosen_form,
    is_interactive,
    note,
    say,
    say_verbatim,
    show,
)
from oko_api.operations import fleet as operations


@click.command(cls=JsonCommand)
@click.option(
    "--backup",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the store to this new file first. By default, one in your home folder.",
)
@click.option("--no-backup", is_flag=True, help="Save nothing.")
@click.option("--remove-rules", is_flag=True, help="Take approved rules out of their files too.")
@click.option("--keep-cache", is_flag=True, help="Leave the downloaded programs and models.")
@click.option("--dry-run", is_flag=True, help="Show what would be removed, and remove nothing.")
@click.option("--yes", is_flag=True, help="Agree without being asked.")
def uninstall(
    backup: Path | None,
    no_backup: bool,
    remove_rules: bool,
    keep_cache: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Remove everything that Oko installed: its services, plugins, data and cache.

    It shows what it will remove, offers a backup, and asks. Your transcripts stay.
    """
    options.not_both(backup=backup, no_backup=no_backup)
    settings, removing = Settings.read(), operations.uninstall
    found = removing.find_installation(settings, keep_cache=keep_cache)
    result = removing.Uninstallation(found, removing.package_command())
    if not found.is_empty:
        for line in _described(settings, found, remove_rules=remove_rules):
            (say if dry_run and chosen_form() == "text" else note)(line)
    if not (dry_run or found.is_empty):
        if not (yes or is_interactive()):
            raise Refusal("nothing was removed, as nobody could be asked; agree with --yes")
        if remove_rules and found.rules_unread:
            raise Refusal("nothing was removed; leave out --remove-rules, and delete them by hand")
        if found.has_store and not (backup or no_backup):
            backup = _offer_backup(settings, asks=not yes)
        if found.rules and not (yes or remove_rules):
            remove_rules = click.confirm("Take those rules out of their files too?", err=True)
        if not (yes or click.confirm("Remove Oko?", err=True)):
            raise Refusal("nothing was removed")
        file = backup.absolute() if backup else None
        result = removing.uninstall(settings, found, file, remove_rules=remove_rules)
    show(result, _print_result)


def _offer_backup(settings: Settings, *, asks: bool) -> Path | None:
    file = settings.user_home / f"oko-{datetime.now().astimezone():%Y%m%d-%H%M%S}.zip"
    if not asks:
        return file
    note("The store may hold the only copy of transcripts that your agents have since deleted.")
    return file if click.confirm(f"Save a backup to {file}?", default=True, err=True) else None


def _described(
    settings: Settings, found: operations.uninstall.Installation, *, remove_rules: bool
) -> list[str]:
    pids = ", ".join(map(str, found.processes))
    rules = [f"{', '.join(map(str, each.files))}: {each.rule}" for each in found.rules]
    if found.rules_unread:
        rules = [f"They cannot be listed: {found.rules_unread}"]
    fate = "go too" if remove_rules else "stay, unless you ask"
    sections = {
        "Oko stops": [
            *([f"Its running commands and workers: {pids}"] if pids else []),
            *(f"Its own {name.capitalize()}" for name in found.services),
        ],
        "Oko removes": [
            *(f"The service unit {unit}" for unit in found.units),
            *(f"Its plugin, from {file}" for file in found.plugins),
            *_files("Its data", settings.home, found.data),
            *_files("Its cache", settings.cache_dir, found.cache),
        ],
        "These stay": found.kept,
        f"The rules that you approved {fate}": rules,
    }
    return [
        line
        for heading, items in sections.items()
        if items
        for line in (f"{heading}:", *(f"  {item}" for item in items), "")
    ]


def _files(what: str, folder: Path, paths: list[Path]) -> list[str]:
    names = ", ".join(dict.fromkeys(path.relative_to(folder).parts[0] for path in paths))
    size = f"{sum(map(size_of, paths)) / 1e6:,.1f} MB"
    return [f"{what} in {folder}, {size}: {names}"] if paths else []


def _print_result(result: operations.uninstall.Uninstallation) -> None:
    if result.found.is_empty:
        say("Oko has nothing installed here.")
    elif not result.removed:
        say("Nothing was removed, as this is a dry run.")
        return
    else:
        say("Removed.", bold=True)
    if result.backup:
        say(f"Your backup is {result.backup}. `oko restore` reads it.")
    if rules := result.found.rules:
        fate = "Taken out of" if result.rules_removed else "Left in"
        say(f"{fate} your instruction files: {counted(len(rules), 'rule')}.")
    for caution in result.cautions:
        say(f"But {caution}.", bold=True)
    say_verbatim(f"To remove the package itself: {result.package_command}")
