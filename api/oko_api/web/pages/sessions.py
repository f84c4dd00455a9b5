"""Sessions, their transcripts and digests, instructions, executors and scorecards."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from fastapi import Response

from oko.refusals import NotFound
from oko_api.filters import Filters
from oko_api.operations.sessions.catalogue import PASSAGE_EVENTS, list_sessions, read_passage
from oko_api.operations.supervision import digest as digests
from oko_api.operations.supervision.instructions import newest_instructions
from oko_api.operations.supervision.scorecards import executor_cards, scorecards
from oko_api.web.highlights import pieces
from oko_api.web.visit import Visit

_DIGEST_WINDOW = timedelta(hours=1)


def catalogue(visit: Visit) -> Response:
    found = visit.read(list_sessions, visit.settings, *visit.window, visit.query.search)
    return visit.filtered_page("sessions", found=found)


def transcript(visit: Visit, name: str) -> Response:
    passage = read_passage(visit.settings, name, visit.query.first)
    unquoted = partial(pieces, quotes=(), chosen=None)
    return visit.page("transcript", passage=passage, pieces=unquoted, step=PASSAGE_EVENTS)


def digest(visit: Visit, name: str) -> Response:
    since = visit.query.since or _last_seen(visit, name) - _DIGEST_WINDOW
    found = visit.read(digests.digest, visit.settings, name, since)
    return visit.page("digest", key=name, since=since, found=found)


def _last_seen(visit: Visit, name: str) -> datetime:
    with suppress(NotFound):  # an executor can be adopted before it is indexed
        [session] = list_sessions(visit.settings, Filters(name), 1)
        return session.last_at or datetime.now(UTC)
    return datetime.now(UTC)


def instructions(visit: Visit) -> Response:
    found = visit.read(newest_instructions, visit.settings, *visit.window)
    return visit.filtered_page("instructions", found=found)


def executors(visit: Visit) -> Response:
    return visit.page("executors", found=visit.read(executor_cards, visit.settings))


def scorecard(visit: Visit) -> Response:
    query = visit.query
    found = visit.read(
        scorecards, visit.settings, query.session, None if query.session else query.model
    )
    return visit.page("scorecard", found=found)
