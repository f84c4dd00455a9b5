"""Saying what lies before a period in which nothing happened."""

from datetime import datetime

from oko.settings import Settings
from oko.text import counted
from oko_api.cli.output import age, cell, chosen_form, day, note
from oko_api.operations import sessions as operations


def explain_empty(since: datetime | None, product: str | None) -> None:
    if since is None or chosen_form() == "json":
        return
    if earlier := operations.periods.before_empty_period(Settings.read(), since, product):
        counts = {"indexed session": earlier.sessions, "unread transcript": earlier.unindexed_files}
        held = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        note(f"No indexed session was active since {cell(since)}. Before that: {held}.")
        flag = f"--since {day(earlier.newest)}"
        reach = f"`oko run {flag}` reads it" if earlier.unindexed_files else f"`{flag}` includes it"
        note(f"The newest is from {age(earlier.newest)}; {reach}.")
