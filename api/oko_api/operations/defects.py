"""Reading the defect register."""

from collections.abc import Sequence
from dataclasses import dataclass

from oko.labels import OPEN_DEFECT_STATES
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.naming import defect_named
from oko_store import defect_lists, repairs
from oko_store.database import Connection
from oko_store.defect_lists import Change, Defect
from oko_store.repairs import Repair, Review

STANDING_STATES = (*OPEN_DEFECT_STATES, "closed", "dismissed")


@dataclass(frozen=True)
class DefectDetail(Defect):
    reviews: list[Review]
    repairs: list[Repair]
    history: list[Change]


def list_defects(
    settings: Settings, filters: Filters, states: Sequence[str] | None, limit: int | None
) -> list[Defect]:
    with registers(settings) as connection:
        scope = scope_of(connection, filters)
        return defect_lists.newest_first(connection, scope, states, limit=limit)


def show_defect(settings: Settings, name: str) -> DefectDetail:
    with registers(settings) as connection:
        return detail_of(connection, name)


def detail_of(connection: Connection, name: str) -> DefectDetail:
    defect = defect_named(connection, name)
    return DefectDetail(
        **vars(defect),
        reviews=repairs.reviews_of(connection, defect.id),
        repairs=repairs.of_defect(connection, defect.id),
        history=defect_lists.history(connection, defect.id),
    )
