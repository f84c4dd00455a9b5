"""The pages: each one's path, what it reads, and its template."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from http import HTTPStatus

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from oko.labels import KINDS
from oko.lake.listing import list_sources
from oko.model.providers import EFFORTS, PROVIDERS
from oko.refusals import NotFound, Refusal
from oko.text import storable
from oko_api import update
from oko_api.filters import Filters
from oko_api.http.errors import Failure
from oko_api.operations.defects.defects import show_defect
from oko_api.operations.defects.shapes import show_shape
from oko_api.operations.defects.signals import list_signals
from oko_api.operations.fleet.listing import list_passes
from oko_api.operations.fleet.passes import current_outage, show_pass
from oko_api.operations.fleet.routines import list_routines
from oko_api.operations.fleet.starting import Detached
from oko_api.operations.fleet.status import fleet_state, judge_status, total_usage
from oko_api.operations.judging.findings import show_evidence
from oko_api.operations.judging.model_service import show_service
from oko_api.operations.judging.offers import has_brama_configured
from oko_api.operations.judging.triage import last_decision
from oko_api.operations.lessons.drafting import left_out
from oko_api.operations.lessons.effects import list_effects
from oko_api.operations.lessons.preferences import list_preferences
from oko_api.operations.naming import number_in
from oko_api.operations.reports.overview import overview as read_overview
from oko_api.operations.reports.report import report
from oko_api.operations.sessions.catalogue import (
    PASSAGE_EVENTS,
    event_at,
    event_of_message,
    event_text,
    list_sessions,
    passage_at,
    read_passage,
)
from oko_api.operations.sessions.exclusions import list_exclusions
from oko_api.operations.sessions.search import matches_in, search
from oko_api.operations.supervision import digest as digests
from oko_api.operations.supervision.instructions import newest_instructions
from oko_api.operations.supervision.scorecards import executor_cards, scorecards
from oko_api.operations.tasks.asks import list_asks
from oko_api.operations.tasks.resuming import Resumption, resume
from oko_api.operations.tasks.tasks import show_task
from oko_api.web import exclusion_forms, lists, task_forms
from oko_api.web.chart import chart_of
from oko_api.web.forms import own_address, submit
from oko_api.web.highlights import matched_pieces, pieces
from oko_api.web.places import DRIFT, place_in
from oko_api.web.visit import Visit, address, refusal_page
from oko_store.scope import RECORD_RUNTIME
from oko_store.sessions.events import Focus

Page = Callable[..., Response]

_PAGES: dict[str, Page] = {}
_LIST_OF_KIND = {
    "task": "tasks",
    "defect": "defects",
    "shape": "shapes",
    "lesson": "lessons",
    "preference": "preferences",
    "oneoff": "activity",
    "message": "messages",
}
_PREFERENCES_SHOWN = 5
_STEPS = {"next": 1, "previous": -1}


def page(path: str) -> Callable[[Page], Page]:
    """Serves the function at the path, whose parts it takes after the visit."""
    return lambda function: _PAGES.setdefault(path, function)


def page_routes() -> APIRouter:
    router = APIRouter()
    for name in lists.PAGES:
        router.add_api_route(f"/{name}", _endpoint(partial(_list_page, name)))
    for path, function in _PAGES.items():
        router.add_api_route(path, _endpoint(function))
    router.add_api_route("/do/{name}", submit, methods=["POST"])
    return router


def _endpoint(function: Page) -> Callable[[Request], Response]:
    def answer(visit: Visit, names: dict[str, str]) -> Response:
        visit.read_query()
        return function(visit, **{key: storable(name) for key, name in names.items()})

    def endpoint(request: Request) -> Response:
        visit = Visit(request)
        response = visit.read(answer, visit, dict(request.path_params))
        return refusal_page(request, response) if isinstance(response, Failure) else response

    return endpoint


def _list_page(name: str, visit: Visit) -> Response:
    read, views = lists.PAGES[name]
    return visit.filtered_page(name, found=visit.read(read, visit, *visit.window), views=views)


@page("/")
def overview(visit: Visit) -> Response:
    found = visit.read(read_overview, visit.settings, visit.query.filters)
    chart = None if isinstance(found, Failure) else chart_of(found)
    return visit.filtered_page("overview", found=found, chart=chart)


@page("/triage")
def triage(visit: Visit) -> Response:
    found, last = (
        visit.read(lists.triage, visit, *visit.window),
        visit.read(last_decision, visit.settings),
    )
    return visit.filtered_page("triage", found=found, last_decision=last)


@page("/evidence/{name}")
def evidence(visit: Visit, name: str) -> Response:
    query = visit.query
    shown = show_evidence(visit.settings, name, query.event, query.start)
    among: dict[str, object] = {**visit.given, "event": None, "start": None}
    if not lists.ids_of(query.among):
        # It was reached from no list, so its neighbours are those of its session.
        session = shown.passage.session.session_key if shown.passage else None
        among = {"among": _LIST_OF_KIND[shown.finding.kind], "session": session, "show": "all"}
        if session and session.startswith(f"{RECORD_RUNTIME}:"):  # which holds nothing else
            own = "reflection" if shown.finding.kind == "message" else among["among"]
            among = {"among": own, "show": "all", "row": 0}
    quoted = partial(pieces, quotes=shown.finding.evidence, chosen=shown.quote)
    ways = {way: address(f"{visit.path}/{way}", **among) for way in _STEPS}
    message = shown.finding.message
    targets = task_forms.targets_to_link(visit.settings, message.product) if message else {}
    return visit.page(
        "evidence",
        **vars(shown),
        pieces=quoted,
        ways=ways,
        among=among,
        kinds=KINDS,
        targets=targets,
        place=place_in(visit, among, shown.finding.id),
        last_decision=last_decision(visit.settings),
    )


@page("/evidence/{name}/{way}")
@page("/tasks/{name}/{way}")
@page("/defects/{name}/{way}")
def neighbour(visit: Visit, name: str, way: str) -> Response:
    """Redirects to the next or previous finding, or to the list past either end."""
    among, row = visit.query.among, visit.query.row
    if not (read_ids := lists.ids_of(among)) or way not in _STEPS:
        raise NotFound("that address names no list to step through")
    skip, limit = (0, None) if row is None else (max(0, row - DRIFT), 2 * DRIFT)
    ids = read_ids(visit, replace(visit.query.filters, offset=skip), limit)
    if name in ids:
        wanted = ids.index(name) + _STEPS[way]
    else:  # it has left the list, as a dismissed defect does, and the next has taken its row
        wanted = (row or 0) - skip + min(0, _STEPS[way])
    if 0 <= wanted < len(ids):
        section = visit.path.split("/")[1]
        target = visit.record(f"/{section}/{ids[wanted]}", among=among, row=skip + wanted)
    else:
        target = address(f"/{among}", **visit.given | {"among": None, "row": None})
    if visit.notice:  # a decision in triage leads here, and the next page tells its outcome
        target += f"{'&' if '?' in target else '?'}notice={visit.notice.id}"
    return RedirectResponse(target, HTTPStatus.SEE_OTHER)


@page("/events/{name}")
def whole_event(visit: Visit, name: str) -> Response:
    if (number := number_in(name)) is None:
        raise NotFound(f"{name} is not an event's number")
    return PlainTextResponse(event_text(visit.settings, number))


@page("/tasks/{name}")
def task(visit: Visit, name: str) -> Response:
    started = visit.outcome_of("tasks.verify")
    # Before the task, so that a pass which has ended is never shown beside the older verdict.
    work = show_pass(visit.settings, started.pass_id) if isinstance(started, Detached) else None
    found = show_task(visit.settings, name)
    offered = task_forms.messages_to_link(visit.settings, found)
    resumption = _resumption(visit, found.id)
    return visit.page("task", task=found, work=work, offered=offered, resumption=resumption)


@page("/defects/{name}")
def defect(visit: Visit, name: str) -> Response:
    found = show_defect(visit.settings, name)
    return visit.page("defect", defect=found, resumption=_resumption(visit, found.id))


def _resumption(visit: Visit, name: str) -> Resumption | None:
    with suppress(Refusal):  # nothing is owed, or no session can go on with it
        return resume(visit.settings, name)
    return None


@page("/shapes/{name}")
def shape(visit: Visit, name: str) -> Response:
    return visit.page("shape", shape=show_shape(visit.settings, name))


@page("/lessons")
def lessons(visit: Visit) -> Response:
    found = visit.read(lists.lessons, visit, *visit.window)
    stated = visit.read(list_preferences, visit.settings, visit.query.filters, _PREFERENCES_SHOWN)
    skipped = visit.read(left_out, visit.settings, visit.query.filters.product)
    return visit.filtered_page("lessons", found=found, preferences=stated, left_out=skipped)


@page("/update")
def written_update(visit: Visit) -> Response:
    query = visit.query
    found = visit.read(report, visit.settings, query.since, query.product, query.until)
    return visit.filtered_page("update", found=found, update=update)


@page("/exclusions")
def exclusions(visit: Visit) -> Response:
    found = visit.read(list_exclusions, visit.settings)
    return visit.filtered_page("exclusions", found=found, in_words=exclusion_forms.in_words)


@page("/asks")
def asks(visit: Visit) -> Response:
    filters, limit = visit.window
    found = visit.read(list_asks, visit.settings, open=True, limit=filters.offset + limit)
    shown = found if isinstance(found, Failure) else found[filters.offset :]
    return visit.page("asks", found=shown)


@page("/signals")
def signals(visit: Visit) -> Response:
    return visit.page("signals", found=visit.read(list_signals, visit.settings))


@page("/effects")
def effects(visit: Visit) -> Response:
    found = visit.read(list_effects, visit.settings, visit.query.product)
    return visit.filtered_page("effects", found=found)


@page("/sessions")
def sessions(visit: Visit) -> Response:
    found = visit.read(list_sessions, visit.settings, *visit.window, visit.query.search)
    return visit.filtered_page("sessions", found=found)


@page("/sessions/{name:path}")
def transcript(visit: Visit, name: str) -> Response:
    """Opens at any message, event or time that is named, with a search's words marked there."""
    settings, query = visit.settings, visit.query
    focus = event_of_message(settings, name, query.ordinal) if query.ordinal else query.event
    if query.at:
        focus = event_at(settings, name, query.at, query.call)
    if focus is None:
        passage, first = read_passage(settings, name, query.first), query.first
    else:
        passage = passage_at(settings, name, Focus(focus, query.start))
        first = passage.events[0].position
    shown = next((each.text for each in passage.events if each.id == focus), None)
    matches = matches_in(settings, shown, query.search) if shown and query.search else []
    marked = partial(matched_pieces, event_id=focus, matches=matches)
    return visit.page(
        "transcript", passage=passage, pieces=marked, step=PASSAGE_EVENTS, first=first, focus=focus
    )


@page("/search")
def search_results(visit: Visit) -> Response:
    words = visit.query.search
    found = visit.read(search, visit.settings, words, *visit.window) if words else None
    return visit.filtered_page("search", found=found)


@page("/digests/{name:path}")
def digest(visit: Visit, name: str) -> Response:
    found = visit.read(digests.digest, visit.settings, name, visit.query.since or digests.EVER)
    return visit.page("digest", key=name, found=found, last_hour=timedelta(hours=1))


@page("/instructions")
def instructions(visit: Visit) -> Response:
    found = visit.read(newest_instructions, visit.settings, *visit.window)
    return visit.filtered_page("instructions", found=found)


@page("/executors")
def executors(visit: Visit) -> Response:
    return visit.page("executors", found=visit.read(executor_cards, visit.settings))


@page("/scorecard")
def scorecard(visit: Visit) -> Response:
    query = visit.query
    model = None if query.session else query.model
    scope = query.product, query.since, query.until, query.runtime
    found = visit.read(scorecards, visit.settings, query.session, model, *scope)
    return visit.filtered_page("scorecard", found=found)


@page("/model")
def model(visit: Visit) -> Response:
    """Shows the chosen model. After a failure it shows the last one read, marked as stale."""
    read = visit.outcome_of("tasks.judge_provider")
    if not isinstance(read, Failure):
        read = visit.read(show_service, visit.settings)
        if not isinstance(read, Failure):
            visit.memory.last_choice = read, datetime.now(UTC)
    return visit.page(
        "model",
        last=visit.memory.last_choice,
        failure=read if isinstance(read, Failure) else None,
        judge=visit.read(judge_status, visit.settings),
        outage=visit.read(current_outage, visit.settings),
        usage=visit.read(total_usage, visit.settings),
        gateway=visit.outcome_of("gateway.check"),
        offer=visit.outcome_of("tasks.judge_models"),
        has_brama=has_brama_configured(visit.settings),
        providers=PROVIDERS,
        efforts=EFFORTS,
    )


@page("/fleet")
def fleet(visit: Visit) -> Response:
    state = visit.read(fleet_state, visit.settings)
    return visit.page("fleet", state=state, routines=visit.read(list_routines, visit.settings))


@page("/passes")
def passes(visit: Visit) -> Response:
    filters, limit = visit.window
    return visit.page(
        "passes", found=visit.read(list_passes, visit.settings, limit, filters.offset)
    )


@page("/passes/{name}")
def one_pass(visit: Visit, name: str) -> Response:
    back = own_address(visit.given["back"]) if "back" in visit.given else None
    work = show_pass(visit.settings, name)
    covered = Filters(work.session_key, work.product, work.since)
    is_empty = work.state == "done" and visit.read(list_sessions, visit.settings, covered, 1) == []
    return visit.page("pass", work=work, back=back, has_no_sessions=is_empty)


@page("/sources")
def sources(visit: Visit) -> Response:
    return visit.page("sources", found=visit.read(list_sources, visit.settings))
