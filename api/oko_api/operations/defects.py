"""Reading the defect register."""

from dataclasses import dataclass

from oko.refusals import NotFound
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_store import defect_lists
from oko_store.defect_lists import Change, Defect
from oko_store.scope import Scope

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
    defect_id = f"defect-{name}" if name.isdigit() else name
    with registers(settings) as connection:
        found = defect_lists.newest_first(connection, Scope(), defect_id=defect_id)
        if not found:
            raise NotFound(f"no defect is named {name}; `oko defects list` shows them")
        return DefectDetail(**vars(found[0]), history=defect_lists.history(connection, defect_id))
