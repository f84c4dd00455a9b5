"""The first run: a few of the newest sessions, small enough to be judged while a person waits."""

from dataclasses import dataclass

from oko.lake.discovery import Discovery, SourceFile
from oko.lake.history import History
from oko.model.declaration import required_service
from oko.model.services import Service
from oko.settings import Settings
from oko_actors.pipelines import JUDGING
from oko_actors.registers.exclusions import Rules
from oko_api.filters import Filters
from oko_api.operations.connection import registers
from oko_api.operations.fleet.starting import PassRequest, after_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.estimate import estimate
from oko_store.fleet.jobs import INTAKE
from oko_store.judging.calls import Usage
from oko_store.scope import Scope
from oko_store.sessions import exclusions, sessions
from oko_store.sessions.sessions import Session

_COMMAND = "setup"
_INDEXED_FOR_EACH = 3
_SLOW_TO_INDEX_BYTES = 20 * 2**20
_TOKENS, _SMALL_JUDGE_TOKENS = 250_000, 30_000
_TOKENS_A_MESSAGE, _TOKENS_AN_EVENT = 2600, 50


@dataclass(frozen=True)
class FirstRun:
    service: str
    sessions: list[Session]
    """Newest first."""
    too_long: list[Session]
    """Those that were passed over."""
    cost: Usage
    """Of what is not judged yet."""


def plan(
    settings: Settings, history: History, count: int, on_progress: OnProgress | None
) -> FirstRun:
    """Indexes a few files and chooses among their sessions. It asks no model.

    The choice ignores what is judged, so that doing it again pays for nothing new.
    """
    service = required_service(settings)
    keys = _candidates(settings, history, count * _INDEXED_FOR_EACH)
    request = PassRequest(_COMMAND, [INTAKE], Filters(), files=Discovery([], _files(history, keys)))
    with after_pass(settings, request, on_progress) as (_, connection):
        allowed = (key for key in keys if not exclusions.covering(connection, key))
        stored = [each for key in allowed for each in sessions.newest_first(connection, Scope(key))]
    chosen, too_long = _fitting([each for each in stored if each.messages], count, service)
    costs = [estimate(settings, request_for(each), None).questions.values() for each in chosen]
    return FirstRun(service.name, chosen, too_long, Usage.total(c for own in costs for c in own))


def request_for(session: Session) -> PassRequest:
    """A session that is named is judged to its end, even if it was active a moment ago."""
    return PassRequest(_COMMAND, JUDGING, Filters(session.session_key))


def _candidates(settings: Settings, history: History, most: int) -> list[str]:
    """Returns the keys of the newest sessions, with those that a person typed in before others."""
    with registers(settings) as connection:
        rules = Rules(connection, settings)
        own = [
            (not opening.has_message, each.file.size > _SLOW_TO_INDEX_BYTES, opening.session_key)
            for each in history.found
            if (opening := each.opening)
            and not (opening.is_subagent or rules.covering(opening.directories, opening.remote))
        ]
    return [*dict.fromkeys(key for *_, key in sorted(own, key=lambda each: each[:2]))][:most]


def _files(history: History, keys: list[str]) -> list[SourceFile]:
    """With their subagents' files, which would otherwise change a session after it was judged."""
    ids = {key.partition(":")[2] for key in keys}
    return [
        each.file
        for each in history.found
        if (each.opening.session_key in keys if each.opening else ids & {*each.file.path.parts})
    ]


def _fitting(
    newest: list[Session], count: int, service: Service
) -> tuple[list[Session], list[Session]]:
    """Returns the sessions that fit, and those passed over. Failing any, it takes the shortest."""
    room = _SMALL_JUDGE_TOKENS if service.is_small_local else _TOKENS
    room = min(room, service.confirm_above_tokens)
    chosen: list[Session] = []
    too_long: list[Session] = []
    for session in newest:
        if len(chosen) == count:
            break
        fits = _size(session) <= room
        (chosen if fits else too_long).append(session)
        room -= _size(session) * fits
    if too_long and not chosen:
        shortest = min(too_long, key=_size)
        if _size(shortest) <= service.confirm_above_tokens:
            return [shortest], [each for each in too_long if each != shortest]
    return chosen, too_long


def _size(session: Session) -> int:
    return session.messages * _TOKENS_A_MESSAGE + session.events * _TOKENS_AN_EVENT
