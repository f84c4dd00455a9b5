"""`oko defects`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from oko.labels import OPEN_DEFECT_STATES
from oko.settings import Settings
from oko_api.cli.defects import defect_changes, repairs
from oko_api.cli.options import Text, filter_options, json_option, limit_option, list_format
from oko_api.cli.output import cell, facts, say, show, show_list, table
from oko_api.cli.reports.findings import print_quotes
from oko_api.filters import Filters

if TYPE_CHECKING:
    from oko_api.operations.defects.defects import DefectDetail
    from oko_store.defects.defect_lists import Defect


@click.group(commands=[*defect_changes.COMMANDS, *repairs.COMMANDS])
def defects() -> None:
    """What your agents got wrong, with the words that show it."""


@defects.command("list")
@filter_options
@click.option("--open", "only_open", is_flag=True, help="Only those not closed or dismissed.")
@click.option("--all", "everything", is_flag=True, help="Also those a later judgment withdrew.")
@limit_option
@list_format
def list_defects(
    filters: Filters, only_open: bool, everything: bool, limit: int | None, form: str
) -> None:
    """List defects, newest first."""
    from oko_api.operations.defects import defects as operation
    from oko_store.defects.defect_lists import Defect

    if only_open and everything:
        raise click.UsageError("give --open or --all, not both")
    states = OPEN_DEFECT_STATES if only_open else operation.DEFECT_STATES if everything else ()
    found = operation.list_defects(Settings.read(), filters, states, limit)
    show_list(found, Defect, form, _print_list)


@defects.command("show")
@click.argument("defect", type=Text())
@json_option
def show_defect(defect: str, as_json: bool) -> None:
    """Print a defect with its quotes, where they stand, and its history."""
    from oko_api.operations.defects import defects as operation

    show(operation.show_defect(Settings.read(), defect), as_json, _print_detail)


def _print_list(found: list[Defect]) -> None:
    table(
        ("id", "state", "product", "time", "title, and its quote"),
        ((d.id, _state(d), d.product, d.at, f'{d.title}: "{d.evidence[0].quote}"') for d in found),
        empty="No defects are recorded. `oko status` shows how much has been judged.",
    )


def _state(defect: Defect) -> str:
    return defect.state + (", awaiting a new judgment" if defect.pending else "")


def _print_detail(defect: DefectDetail) -> None:
    say(f"{defect.id}  {defect.title}", bold=True)
    facts(
        {
            "state": _state(defect),
            "product": defect.product,
            "priority": defect.priority,
            "shape": f"{defect.shape} ({defect.shape_id})" if defect.shape else None,
            "no shape yet": None if defect.shape else defect.shape_pending_cause,
            "owner": defect.owner,
            "surface": defect.surface,
            "category": defect.category,
            "found in": defect.found_in,
            "impact": defect.impact,
            "proposed repair": defect.repair,
            "repaired in": defect.repaired_in,
            "released in": defect.released_in,
            "found as": defect.label,
            "message": defect.ordinal and f"{defect.session_key} #{defect.ordinal}",
            "agent's model": defect.model,
            "judged by": defect.judged_by + ", a small local model" * defect.small_local_judge,
            "judgments": ", ".join(map(str, defect.judgment_ids)),
        }
    )
    print_quotes(defect.evidence)
    say()
    for change in defect.history:
        say(f"{cell(change.at)}  {change.change}: {cell(change.note)}", dim=True)
