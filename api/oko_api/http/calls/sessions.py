"""Sessions, messages, products, and the evidence of any fact."""

from typing import Literal

from oko.settings import Settings
from oko_api.http.calls.defects import Merge
from oko_api.http.registry import operation
from oko_api.http.requests import Count, Filtered, Named, Nothing, Offset, Search, Serial
from oko_api.operations.judging import findings, judgments
from oko_api.operations.judging.findings import Exhibited
from oko_api.operations.judging.judgments import Shown, Verification
from oko_api.operations.reports import overview
from oko_api.operations.reports.overview import Overview
from oko_api.operations.sessions import catalogue, products
from oko_api.operations.sessions.catalogue import FilterChoices, Passage, SessionDetail
from oko_store.sessions.forgetting import Forgotten
from oko_store.sessions.messages import Message
from oko_store.sessions.passages import Focus
from oko_store.sessions.products import ProductEntry
from oko_store.sessions.sessions import Session


class Stretch(Named):
    first: Count = 1


class Forgetting(Named):
    confirm: Literal[True]


class QuoteOf(Named):
    event: Serial | None = None
    start: Offset = 0


@operation("overview")
def summary(settings: Settings, given: Filtered) -> Overview:
    """Unfinished work, repeated mistakes, weekly rates and coverage."""
    return overview.overview(settings, given.filters)


@operation("filters")
def filter_choices(settings: Settings, given: Nothing) -> FilterChoices:
    """The products, runtimes and models that lists can be filtered by."""
    return catalogue.filter_choices(settings)


@operation("sessions.list")
def list_sessions(settings: Settings, given: Search) -> list[Session]:
    """List sessions, newest first."""
    return catalogue.list_sessions(settings, given.filters, given.limit, given.search)


@operation("sessions.show")
def show_session(settings: Settings, given: Named) -> SessionDetail:
    """A session with its whole stored transcript."""
    return catalogue.show_session(settings, given.id)


@operation("sessions.passage")
def passage(settings: Settings, given: Stretch) -> Passage:
    """Two hundred events of a session, from a position."""
    return catalogue.read_passage(settings, given.id, given.first)


@operation("sessions.forget")
def forget(settings: Settings, given: Forgetting) -> Forgotten:
    """Remove a session with its judgments, and keep it out."""
    return catalogue.forget_session(settings, given.id)


@operation("messages.list")
def list_messages(settings: Settings, given: Search) -> list[Message]:
    """List what the operator typed, oldest first. A limit and an offset count from the newest."""
    return catalogue.list_messages(settings, given.filters, given.search, given.limit)


@operation("products.list")
def list_products(settings: Settings, given: Nothing) -> list[ProductEntry]:
    """List products."""
    return products.list_products(settings)


@operation("products.merge")
def merge_products(settings: Settings, given: Merge) -> list[ProductEntry]:
    """Make two products one."""
    return products.merge_products(settings, given.id, given.into)


@operation("evidence.show")
def show_evidence(settings: Settings, given: QuoteOf) -> Exhibited:
    """A task, defect, shape, one-off repair or message, with the transcript around a quote."""
    wanted = Focus(given.event, given.start) if given.event else None
    return findings.exhibit(settings, given.id, wanted)


@operation("evidence.verify")
def verify_evidence(settings: Settings, given: Nothing) -> Verification:
    """Check every stored citation again."""
    return judgments.verify_evidence(settings)


@operation("judgments.show")
def show_judgments(settings: Settings, given: Named) -> Shown:
    """What was sent to the model and answered, for a judgment, defect, task or message."""
    return judgments.show_judgments(settings, given.id)
