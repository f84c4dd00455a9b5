"""Each page's reads. Its template has the same name."""

from collections.abc import Callable

from fastapi import APIRouter, Request, Response

from oko.text import storable
from oko_api.http.errors import Failure
from oko_api.web.forms import submit
from oko_api.web.pages import defects, evidence, fleet, lessons, model, overview, sessions, tasks
from oko_api.web.visit import Query, Visit, refusal_page

_PAGES: dict[str, Callable[..., Response]] = {
    "/": overview.overview,
    "/evidence/{name}": evidence.evidence,
    "/evidence/{name}/{way}": evidence.neighbour,
    "/events/{name}": evidence.whole_event,
    "/tasks": tasks.ledger,
    "/tasks/{name}": tasks.task,
    "/messages": tasks.messages,
    "/defects": defects.register,
    "/defects/{name}": defects.defect,
    "/shapes": defects.shapes,
    "/shapes/{name}": defects.shape,
    "/reflection": defects.reflection,
    "/signals": defects.signals,
    "/approvals": lessons.approvals,
    "/lessons": lessons.lessons,
    "/effects": lessons.effects,
    "/activity": defects.activity,
    "/sessions": sessions.catalogue,
    "/sessions/{name:path}": sessions.transcript,
    "/digests/{name:path}": sessions.digest,
    "/instructions": sessions.instructions,
    "/executors": sessions.executors,
    "/scorecard": sessions.scorecard,
    "/model": model.model,
    "/fleet": fleet.fleet,
    "/passes": fleet.passes,
    "/passes/{name}": fleet.one_pass,
    "/sources": fleet.sources,
}


def page_routes() -> APIRouter:
    router = APIRouter()
    for path, page in _PAGES.items():
        router.add_api_route(path, _endpoint(page))
    router.add_api_route("/do/{name}", submit, methods=["POST"])
    return router


def _endpoint(page: Callable[..., Response]) -> Callable[[Request], Response]:
    def answer(visit: Visit, names: dict[str, str]) -> Response:
        visit.query = Query.model_validate(visit.given)
        return page(visit, **{key: storable(name) for key, name in names.items()})

    def endpoint(request: Request) -> Response:
        visit = Visit(request)
        response = visit.read(answer, visit, dict(request.path_params))
        return refusal_page(request, response) if isinstance(response, Failure) else response

    return endpoint
