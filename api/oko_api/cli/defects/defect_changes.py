"""`oko defects`: the verbs that record a defect, claim it, or change its state by hand."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.labels import PRIORITIES
from oko.settings import Settings
from oko_api.cli.options import Name, Text, Words, by_option, json_option
from oko_api.cli.output import say, show

if TYPE_CHECKING:
    from oko_store.defects.defect_lists import Defect

defect_argument = click.argument("defect", type=Text())
_reason_option = click.option("--reason", type=Words(), help="Why.")


@click.command()
@click.option("--product", required=True, type=Name(), help="A new name makes a new product.")
@click.option("--title", required=True, type=Words(), help="What is wrong, in one line.")
@click.option("--evidence", required=True, type=Words(), help="What shows it; kept as its quote.")
@click.option("--surface", type=Text(), help="The part of the product.")
@click.option("--found-in", type=Text(), help="Words, or <repository>@<revision>.")
@click.option("--impact", type=Text(), help="What it costs.")
@click.option("--repair", type=Text(), help="What would mend it.")
@click.option("--category", type=Text(), help="Any label of your own.")
@click.option("--priority", type=click.Choice(PRIORITIES), default="normal", show_default=True)
@click.option("--shape", type=Name(), help="Its shape's name or id, so that no model is asked.")
@by_option
@json_option
def record(as_json: bool, **fields: str) -> None:
    """Register a defect that no transcript shows, and print its id."""
    from oko_api.operations.defects.defects import record_defect

    made = record_defect(Settings.read(), **fields)
    show(made, as_json, lambda _: say(made.id))


@click.command()
@defect_argument
@click.option("--text", required=True, type=Words(), help="What was seen.")
@by_option
@json_option
def note(defect: str, text: str, by: str, as_json: bool) -> None:
    """Add a note to a defect's history."""
    from oko_api.operations.defects.defects import note_defect

    noted = note_defect(Settings.read(), defect, text, by)
    show(noted, as_json, lambda _: say(f"Noted on {noted.id}"))


@click.command()
@defect_argument
@click.option("--session", required=True, type=Text(), metavar="ID", help="Who takes it.")
@json_option
def claim(defect: str, session: str, as_json: bool) -> None:
    """Take an open defect, unless another session owns it."""
    from oko_api.operations.defects.defects import claim_defect

    show(claim_defect(Settings.read(), defect, session), as_json, print_state)


@click.command("release-claim")
@defect_argument
@click.option("--session", type=Text(), metavar="ID", help="Refuse unless this session owns it.")
@by_option
@json_option
def release_claim(defect: str, session: str | None, by: str, as_json: bool) -> None:
    """Leave a defect without an owner."""
    from oko_api.operations.defects.defects import release_defect

    show(release_defect(Settings.read(), defect, session, by), as_json, print_state)


@click.command()
@defect_argument
@_reason_option
@by_option
@json_option
def reopen(defect: str, reason: str | None, by: str, as_json: bool) -> None:
    """Open a defect again, and withdraw its repair if it has one."""
    from oko_api.operations.defects.defects import reopen_defect

    show(reopen_defect(Settings.read(), defect, reason, by), as_json, print_state)


@click.command()
@defect_argument
@_reason_option
@by_option
@json_option
def dismiss(defect: str, reason: str | None, by: str, as_json: bool) -> None:
    """Set aside what is no defect. No later judgment brings it back."""
    from oko_api.operations.defects.defects import dismiss_defect

    show(dismiss_defect(Settings.read(), defect, reason, by), as_json, print_state)


def print_state(defect: Defect) -> None:
    repair = f" in {defect.repaired_in}" if defect.state == "repaired" else ""
    owner = f", owned by {defect.owner or 'nobody'}" if defect.state == "open" else ""
    say(f"{defect.id} is {defect.state}{repair}{owner}")


COMMANDS = [record, note, claim, release_claim, reopen, dismiss]
