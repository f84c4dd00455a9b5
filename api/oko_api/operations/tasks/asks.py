"""Asks: an agent's question to the operator, and the wait for its answer."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.operations.connection import registers, retry_on_deadlock
from oko_api.operations.declaration import Count, Id, Name, Time, Words, operation
from oko_store.database import Connection
from oko_store.sessions import exclusions
from oko_store.tasks import asks
from oko_store.tasks.asks import Ask, NewAsk

_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class AskStatus:
    standing: str
    """`open` or `answered`."""
    ask: Ask


@dataclass(frozen=True)
class Delivery:
    channel: str
    outcome: str
    detail: str


@dataclass(frozen=True)
class Asked(AskStatus):
    deliveries: list[Delivery]


@operation("asks.ask")
def put_ask(
    settings: Settings,
    asked_by: Annotated[Name, Field(alias="from")],
    subject: Name,
    question: Words,
    detail: Words | None = None,
    choices: tuple[Words, ...] = (),
) -> Asked:
    """Record a question for the operator."""
    given = {"from": [asked_by], "subject": [subject], "question": [question], "choice": [*choices]}
    for flag, texts in given.items():
        if not all(text.strip() for text in texts):
            raise Refusal(f"--{flag} is blank; give it some words")
    with registers(settings) as connection:
        if rule := exclusions.covering(connection, asked_by):
            raise Refusal(exclusions.why_left_out(asked_by, rule))
        if rule := exclusions.of_product(connection, subject):
            raise Refusal(exclusions.why_left_out("the question", rule))
        ask = asks.add(connection, NewAsk(asked_by, subject, question, detail, [*choices]))
    how = f"`oko report` and `oko asks list` show it, and `oko asks answer {ask.id}` answers it"
    return Asked("open", ask, [Delivery("register", "listed", how)])


@operation("asks.list")
def list_asks(
    settings: Settings, open: bool = False, limit: Count | None = None, until: Time | None = None
) -> list[AskStatus]:
    """List asks, newest first."""
    with registers(settings) as connection:
        return [*map(_status_of, asks.newest_first(connection, open, limit, until))]


@operation("asks.show")
def show_ask(settings: Settings, id: Id) -> AskStatus:
    """An ask, with its answer if it has one."""
    with registers(settings) as connection:
        return _status_of(_named(connection, id))


@operation("asks.answer")
@retry_on_deadlock
def answer_ask(settings: Settings, id: Id, text: Words, on: Name = "api") -> AskStatus:
    """Answer an ask. The answer is kept as the operator's steering."""
    # Imported here so that asking, which agents do often, does not wait for every stage to load.
    from oko_actors.registers.steering import keep_answer
    from oko_actors.stages import STAGES
    from oko_api.operations.tasks.tasks import link

    with registers(settings) as connection, connection.transaction():
        ask = _named(connection, id, for_update=True)
        if ask.message_id and ask.answer != text:
            raise Refusal(f"ask {ask.id} is already answered; `oko asks show {ask.id}` says how")
        if not ask.message_id:
            keep_answer(connection, settings, STAGES, asks.answer(connection, ask.id, text, on))
            ask = _named(connection, ask.id)
            if ask.message_id and ask.subject.startswith(("task-", "defect-")):
                with suppress(Refusal):  # a subject is free text, and need not be an id
                    link(connection, ask.message_id, ask.subject, "operator")
        return _status_of(ask)


def wait_for_answer(settings: Settings, name: str, seconds: float | None) -> AskStatus:
    """Polls until the ask is answered or the time runs out, and returns it."""
    started = time.monotonic()
    while True:
        # Connecting afresh lets a wait of hours outlast a restart of Postgres.
        current = show_ask(settings, name)
        waited = time.monotonic() - started
        if current.standing == "answered" or (seconds is not None and waited >= seconds):
            return current
        time.sleep(min(_POLL_SECONDS + waited / 100, 5))


def _status_of(ask: Ask) -> AskStatus:
    return AskStatus("open" if ask.answer is None else "answered", ask)


def _named(connection: Connection, name: str, *, for_update: bool = False) -> Ask:
    if found := asks.get(connection, name.removeprefix("ask-"), for_update=for_update):
        return found
    raise NotFound(f"no ask is named {name}; `oko asks list` shows them")
