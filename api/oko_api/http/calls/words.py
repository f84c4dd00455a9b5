"""Rulings and asks."""

from pydantic import Field

from oko.settings import Settings
from oko_api.filters import MessageName
from oko_api.http.registry import operation
from oko_api.http.requests import Count, Given, Id, Listing, Name, Named, Words
from oko_api.operations.tasks import asks, rulings
from oko_api.operations.tasks.asks import Asked, AskStanding
from oko_api.operations.tasks.rulings import SubjectRuling
from oko_store.tasks.asks import NewAsk
from oko_store.tasks.rulings import Ruling


class NewRuling(Given):
    subjects: tuple[Name, ...] = Field(min_length=1, max_length=5)
    message: Id | None = None
    said: Words | None = None


class RulingListing(Listing):
    subject: Name | None = None


class Superseding(Named):
    later: Id


class Question(Given):
    asked_by: Name = Field(alias="from")
    subject: Name
    question: Words
    detail: Words | None = None
    choices: tuple[Words, ...] = ()


class AskListing(Given):
    open: bool = False
    limit: Count | None = None


class Answer(Named):
    text: Words
    on: Name = "api"


@operation("rulings.record")
def record(settings: Settings, given: NewRuling) -> Ruling:
    """Record a message, or else the words in `said`, as a ruling."""
    words = MessageName(given.message) if given.message else given.said
    return rulings.record_ruling(settings, [*given.subjects], words, "api")


@operation("rulings.list")
def list_rulings(settings: Settings, given: RulingListing) -> list[SubjectRuling]:
    """List rulings by subject, newest first."""
    found = rulings.list_rulings(settings, given.filters, given.subject)
    return found[given.offset :][: given.limit]


@operation("rulings.show")
def show_ruling(settings: Settings, given: Named) -> Ruling:
    """A ruling with its words."""
    return rulings.show_ruling(settings, given.id)


@operation("rulings.supersede")
def supersede(settings: Settings, given: Superseding) -> Ruling:
    """Replace a ruling with a later one."""
    return rulings.supersede_ruling(settings, given.id, given.later)


@operation("asks.ask")
def ask(settings: Settings, given: Question) -> Asked:
    """Record a question for the operator."""
    new = NewAsk(given.asked_by, given.subject, given.question, given.detail, [*given.choices])
    return asks.put_ask(settings, new)


@operation("asks.list")
def list_asks(settings: Settings, given: AskListing) -> list[AskStanding]:
    """List asks, newest first."""
    return asks.list_asks(settings, given.open, given.limit)


@operation("asks.show")
def show_ask(settings: Settings, given: Named) -> AskStanding:
    """An ask, with its answer if it has one."""
    return asks.show_ask(settings, given.id)


@operation("asks.answer")
def answer(settings: Settings, given: Answer) -> AskStanding:
    """Answer an ask. The answer is kept as the operator's steering."""
    return asks.answer_ask(settings, given.id, given.text, given.on)
