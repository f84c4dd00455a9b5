"""Reading the defect register."""

from dataclasses import dataclass

from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.naming import defect_named
from oko_store import defect_lists
from oko_store.defect_lists import Change, Defect

OPEN_STATES = ["open", "repaired"]
STANDING_STATES = [*OPEN_STATES, "closed", "dismissed"]


@dataclass(frozen=True)
class DefectDetail(Defect):
    history: list[Change]


def list_defects(
    settings: Settings, filters: Filters, states: list[str] | None, limit: int | None
) -> list[Defect]:
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        return defect_lists.newest_first(connection, scope, states, limit=limit)


def show_defect(settings: Settings, name: str) -> DefectDetail:
    with registers(settings) as connection:
        defect = defect_named(connection, name)
        return DefectDetail(**vars(defect), history=defect_lists.history(connection, defect.id))
