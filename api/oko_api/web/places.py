"""Where a finding stands in the list that its evidence view steps through."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace

from oko.refusals import Refusal
from oko_api.web import lists
from oko_api.web.visit import Visit

DRIFT = 100
"""How far a row may have moved since its list was drawn."""


@dataclass(frozen=True)
class Place:
    list_name: str
    address: str
    number: int | None
    """From 1. None once the finding has left the list."""
    total: int | None
    """None for a list that goes on far beyond the finding."""


def place_in(visit: Visit, among: Mapping[str, object], finding: str) -> Place:
    """`among` holds the parameters of the list's address, with its name and the row."""
    listing = copy(visit)
    if not lists.ids_of(visit.query.among):
        listing.given = {name: str(value) for name, value in among.items() if value is not None}
        listing.read_query()
    query = listing.query
    read_ids, skip = lists.ids_of(query.among), max(0, (query.row or 0) - DRIFT)
    assert read_ids is not None
    ids: list[str] = []
    with suppress(Refusal):  # a kept link outlives its filters, and still shows the finding
        ids = read_ids(listing, replace(query.filters, offset=skip), 2 * DRIFT)
    name = str(query.among).rpartition("/")[2]
    return Place(
        lists.NAMES.get(name, name),
        listing.list_address,
        skip + ids.index(finding) + 1 if finding in ids else None,
        skip + len(ids) if len(ids) < 2 * DRIFT else None,
    )
