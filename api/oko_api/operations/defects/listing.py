"""Listing defects."""

from dataclasses import dataclass
from typing import Annotated

from oko.labels import FORMS, OPEN_DEFECT_STATES, SEVERITIES
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.declaration import (
    Count,
    ListFilters,
    one_of,
    operation,
)
from oko_store.defects import defect_lists
from oko_store.defects.defect_lists import Defect, DefectFilter

LISTED_STATES = (*OPEN_DEFECT_STATES, "closed", "dismissed")
DEFECT_STATES = (*LISTED_STATES, "withdrawn")

Form = Annotated[str, one_of(*FORMS)]
Severity = Annotated[str, one_of(*SEVERITIES)]


@dataclass(frozen=True)
class RankedDefects:
    defects: list[Defect]
    minor_mended: int
    """How many were left out for being minor and mended."""


@operation("defects.list")
def list_defects(
    settings: Settings,
    filters: ListFilters,
    states: tuple[Annotated[str, one_of(*DEFECT_STATES)], ...] = (),
    limit: Count | None = None,
    forms: tuple[Form, ...] = (),
    severities: tuple[Severity, ...] = (),
    noticed: bool | None = None,
    mended: bool | None = None,
) -> list[Defect]:
    """List defects with their quotes, newest first.

    With no states, it leaves out the withdrawn ones.
    """
    with registers(settings) as connection:
        scope, states = scope_of(connection, filters), states or LISTED_STATES
        only = DefectFilter(forms, severities, noticed, mended)
        return defect_lists.newest_first(connection, scope, states, limit=limit, only=only)


def rank_defects(
    settings: Settings,
    filters: Filters,
    states: tuple[str, ...],
    limit: int | None,
    only: DefectFilter,
    *,
    everything: bool = False,
) -> RankedDefects:
    """Lists what still needs the operator first.

    Minor ones that were mended are only counted, unless the filter or `everything` asks for them.
    """
    is_whole = everything or "minor" in only.severities or bool(only.mended)
    with registers(settings) as connection:
        scope, states = scope_of(connection, filters), states or LISTED_STATES
        return RankedDefects(
            defect_lists.ranked(connection, scope, states, limit, only, with_minor_mended=is_whole),
            0 if is_whole else defect_lists.count_minor_mended(connection, scope, states, only),
        )
