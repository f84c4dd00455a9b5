"""Rulings: the operator's recorded decisions, and whether each still stands."""

import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from oko.lake.own_words import OwnWords
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.registers.steering import keep_steering
from oko_actors.stages import STAGES
from oko_api.filters import Filters, MessageName
from oko_api.operations.connection import registers, retry_on_deadlock, scope_of
from oko_api.operations.declaration import Count, Id, ListFilters, Local, Name, Words, operation
from oko_api.operations.fleet.starting import PassRequest, run_pass
from oko_api.operations.naming import full_id, message_of
from oko_store.database import Connection
from oko_store.fleet.jobs import INTAKE
from oko_store.scope import Scope
from oko_store.tasks import rulings
from oko_store.tasks.rulings import Ruling

_WORST = "verdict:worst"
_WORST_AT = re.compile(rf"{_WORST}:(.+)#([1-9][0-9]{{0,8}})")


@dataclass(frozen=True)
class SubjectRuling:
    subject: str
    standing: bool
    lifted_by: str | None
    ruling: Ruling


@operation("rulings.record")
@retry_on_deadlock
def record_ruling(
    settings: Settings,
    subjects: Annotated[tuple[Name, ...], Field(min_length=1, max_length=5)],
    message: Id | None = None,
    said: Words | None = None,
    ordinal: Local[int | None] = None,
    recorded_in: Local[str] = "api",
) -> Ruling:
    """Record a message, or else the words in `said`, as a ruling.

    With an ordinal, `message` names the session that holds it.
    """
    subjects = tuple(sorted({subject.strip() for subject in subjects}))
    words = said if message is None else MessageName(message, ordinal)
    if not all(subjects):
        raise Refusal("a subject is blank; name what the ruling is about")
    judged = [_judged_message(s) for s in subjects if s.split(":")[:2] == _WORST.split(":")]
    if (words := words or next(iter(judged), None)) is None:
        raise Refusal("a ruling quotes you: give --session and --ordinal, or --said")
    _index_session_of(settings, words)
    with registers(settings) as connection, connection.transaction():
        message_id = _message_with(connection, settings, words)
        if any(message_of(connection, named) != message_id for named in judged):
            raise Refusal(
                f"a {_WORST} subject must name the message that the ruling is recorded on"
            )
        return _named(connection, rulings.add(connection, [*subjects], message_id, recorded_in))


@operation("rulings.list")
def list_rulings(
    settings: Settings,
    filters: ListFilters,
    subject: Name | None = None,
    limit: Count | None = None,
) -> list[SubjectRuling]:
    """List rulings by subject, newest first.

    There is an entry for each subject of each ruling.
    """
    with registers(settings) as connection:
        wanted = {r.id for r in rulings.oldest_first(connection, scope_of(connection, filters))}
        every = rulings.oldest_first(connection, Scope())
    entries, later = [], dict[str, str]()
    for ruling in reversed(every):
        for name in ruling.subjects:
            lifted_by = later.get(_opposite(name))
            stands = not (ruling.superseded_by or lifted_by)
            entries.append(SubjectRuling(name, stands, lifted_by, ruling))
        if not ruling.superseded_by:
            later |= dict.fromkeys(ruling.subjects, ruling.id)
    found = [e for e in entries if e.ruling.id in wanted and subject in (None, e.subject)]
    return found[filters.offset :][:limit]


@operation("rulings.show")
def show_ruling(settings: Settings, id: Id) -> Ruling:
    """A ruling with its words."""
    with registers(settings) as connection:
        return _named(connection, id)


@operation("rulings.supersede")
@retry_on_deadlock
def supersede_ruling(settings: Settings, id: Id, later: Id) -> Ruling:
    """Replace a ruling with a later one."""
    with registers(settings) as connection, connection.transaction():
        rulings.lock_all(connection)
        ruling, newer = _named(connection, id), _named(connection, later)
        if ruling.id == newer.id:
            raise Refusal(f"{ruling.id} cannot supersede itself; record the later ruling first")
        if ruling.superseded_by not in (None, newer.id):
            raise Refusal(f"{ruling.id} is already superseded by {ruling.superseded_by}")
        if newer.superseded_by and not ruling.superseded_by:
            raise Refusal(f"{newer.id} is itself superseded by {newer.superseded_by}")
        rulings.supersede(connection, ruling.id, newer.id)
        return _named(connection, ruling.id)


def _judged_message(subject: str) -> MessageName:
    if found := _WORST_AT.fullmatch(subject):
        return MessageName(found[1], int(found[2]))
    raise Refusal(
        f"{subject} names no message: a verdict is {_WORST}:<session>#<ordinal>, "
        "the message he gave it in"
    )


def _index_session_of(settings: Settings, words: MessageName | str) -> None:
    """Indexes the message's session, since a ruling is recorded moments after it is said."""
    if isinstance(words, MessageName) and words.ordinal:
        request = PassRequest("rulings record", [INTAKE], Filters(words.name))
        with run_pass(settings, request, None) as ended:
            if ended.work.refusal:
                raise Refusal(ended.work.refusal)


def _message_with(connection: Connection, settings: Settings, words: MessageName | str) -> str:
    if isinstance(words, MessageName):
        return message_of(connection, words)
    if not words.strip():
        raise Refusal("--said is blank; give your words")
    spoken = OwnWords(f"ruling-{uuid.uuid4().hex[:8]}", words, datetime.now(UTC))
    return keep_steering(connection, settings, STAGES, spoken)


def _named(connection: Connection, name: str) -> Ruling:
    for ruling in rulings.oldest_first(connection, Scope(), full_id("ruling", name)):
        return ruling
    raise NotFound(f"no ruling is named {name}; `oko rulings list` shows them")


def _opposite(subject: str) -> str:
    return subject.removeprefix("no-") if subject.startswith("no-") else f"no-{subject}"
