"""A finding beside its transcript, and the way to the next one."""

from dataclasses import replace
from functools import partial
from http import HTTPStatus

from fastapi import Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from oko.labels import KINDS
from oko.refusals import NotFound
from oko_api.operations.judging.findings import exhibit
from oko_api.operations.sessions.catalogue import event_text
from oko_api.web.highlights import pieces
from oko_api.web.lists import IDS
from oko_api.web.visit import Visit, address
from oko_store.scope import RECORD_RUNTIME

_LIST_OF_KIND = {
    "task": "tasks",
    "defect": "defects",
    "shape": "shapes",
    "lesson": "lessons",
    "oneoff": "activity",
    "message": "messages",
}
# How far a row may have moved since its list was drawn.
_DRIFT = 100
_STEPS = {"next": 1, "previous": -1}


def evidence(visit: Visit, name: str) -> Response:
    query = visit.query
    shown = exhibit(visit.settings, name, query.event, query.start)
    among: dict[str, object] = {**visit.given, "event": None, "start": None}
    if query.among not in IDS:  # reached from no list, so its neighbours are those of its session
        session = shown.passage.session.session_key if shown.passage else None
        among = {"among": _LIST_OF_KIND[shown.finding.kind], "session": session, "show": "all"}
        if session and session.startswith(f"{RECORD_RUNTIME}:"):  # which holds nothing else
            own = "reflection" if shown.finding.kind == "message" else among["among"]
            among = {"among": own, "show": "all", "row": 0}
    quoted = partial(pieces, quotes=shown.finding.evidence, chosen=shown.quote)
    ways = {way: address(f"{visit.path}/{way}", **among) for way in _STEPS}
    return visit.page("evidence", **vars(shown), pieces=quoted, ways=ways, among=among, kinds=KINDS)


def neighbour(visit: Visit, name: str, way: str) -> Response:
    """Past either end of the list, it leads to the list."""
    among, row = visit.query.among, visit.query.row
    if among not in IDS or way not in _STEPS:
        raise NotFound("that address names no list to step through")
    skip, limit = (0, None) if row is None else (max(0, row - _DRIFT), 2 * _DRIFT)
    ids = IDS[among](visit, replace(visit.query.filters, offset=skip), limit)
    if name in ids:
        wanted = ids.index(name) + _STEPS[way]
    else:  # it has left the list, as a dismissed defect does, and the next has taken its row
        wanted = (row or 0) - skip + min(0, _STEPS[way])
    if 0 <= wanted < len(ids):
        target = visit.evidence(ids[wanted], among=among, row=skip + wanted)
    else:
        target = address(f"/{among}", **visit.given | {"among": None, "row": None})
    return RedirectResponse(target, HTTPStatus.SEE_OTHER)


def whole_event(visit: Visit, name: str) -> Response:
    if not (name.isascii() and name.isdigit() and len(name) < 18):
        raise NotFound(f"{name} is not an event's number")
    return PlainTextResponse(event_text(visit.settings, int(name)))
