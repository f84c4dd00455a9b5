"""Queues, routines, passes and sources."""

from fastapi import Response

from oko.lake.listing import list_sources
from oko_api.operations.fleet.passes import list_passes, show_pass
from oko_api.operations.fleet.routines import list_routines
from oko_api.operations.fleet.status import fleet_state
from oko_api.web.forms import own_address
from oko_api.web.visit import Visit


def fleet(visit: Visit) -> Response:
    state = visit.read(fleet_state, visit.settings)
    return visit.page("fleet", state=state, routines=visit.read(list_routines, visit.settings))


def passes(visit: Visit) -> Response:
    filters, limit = visit.window
    return visit.page(
        "passes", found=visit.read(list_passes, visit.settings, limit, filters.offset)
    )


def one_pass(visit: Visit, name: str) -> Response:
    back = own_address(visit.given["back"]) if "back" in visit.given else None
    return visit.page("pass", work=show_pass(visit.settings, name), back=back)


def sources(visit: Visit) -> Response:
    return visit.page("sources", found=visit.read(list_sources, visit.settings))
