"""The reflection queue, observations, signals and one-off repairs."""

from typing import Annotated

from pydantic import Field

from oko.one_offs import Category
from oko.settings import Settings
from oko_actors.settlement.signals import SignalReading
from oko_api.http.calls.defects import Priority
from oko_api.http.registry import operation
from oko_api.http.requests import Given, Id, Listing, Name, Named, Nothing, Words
from oko_api.operations.defects import one_offs, reflection, signals
from oko_api.operations.defects.one_offs import OneOffReport, Selection
from oko_api.operations.defects.reflection import Observed
from oko_api.operations.defects.signals import Remaining
from oko_api.operations.sessions import catalogue
from oko_store.defects.reflections import ReflectionEntry
from oko_store.defects.signals import Declaration, Signal


class ReflectionListing(Listing):
    pending: bool = False


class NewObservation(Given):
    machine: Name
    service: Name
    operation: Words
    cause: Words
    state: Words
    product: Name | None = None


class NewSignal(Given):
    name: Name
    measure: Name
    window_hours: Annotated[float, Field(ge=0, le=876_000)] | None = None
    level: Annotated[float, Field(ge=0, le=10**9)]
    product: Name
    shape: Name
    title: Words
    impact: Words
    mechanism: Words
    priority: Priority = "normal"
    by: Name = "operator"


class SignalCheck(Given):
    id: Id | None = None
    dry_run: bool = False


class OneOffListing(Listing):
    category: Name | None = None
    without_commit: bool = False


@operation("reflection.list")
def list_entries(settings: Settings, given: ReflectionListing) -> list[ReflectionEntry]:
    """List each message with its judgment, its defect, or why it is pending."""
    return catalogue.list_reflections(settings, given.filters, given.pending, given.limit)


@operation("reflection.observe")
def observe(settings: Settings, given: NewObservation) -> Observed:
    """Keep a failure of a machine or a service for the judge."""
    fields = reflection.Fields(**given.model_dump(exclude={"product"}))
    return reflection.observe(settings, fields, given.product)


@operation("signals.declare")
def declare(settings: Settings, given: NewSignal) -> SignalReading:
    """Name a measure, its level, and the defect to record past it."""
    declared = Declaration(**given.model_dump(exclude={"by"}), declared_by=given.by)
    return signals.declare(settings, declared)


@operation("signals.list")
def list_signals(settings: Settings, given: Nothing) -> list[SignalReading]:
    """Read every signal, and say what a pass would do."""
    return signals.list_signals(settings)


@operation("signals.pass")
def act(settings: Settings, given: Nothing) -> list[SignalReading]:
    """Record the class defect of each signal past its level, or note the open one."""
    return signals.run_pass(settings)


@operation("signals.remaining")
def remaining(settings: Settings, given: SignalCheck) -> list[Remaining]:
    """List the subjects past each level, and close a class defect that has none."""
    return signals.remaining(settings, given.id, close=not given.dry_run)


@operation("signals.remove")
def remove(settings: Settings, given: Named) -> Signal:
    """Drop a declaration."""
    return signals.remove(settings, given.id)


@operation("oneoff.list")
def list_one_offs(settings: Settings, given: OneOffListing) -> OneOffReport:
    """One-off repairs with their outcomes, and the sessions that are pending."""
    selection = Selection(given.category, given.without_commit, given.limit)
    return one_offs.list_one_offs(settings, given.filters, selection)


@operation("oneoff.categories")
def categories(settings: Settings, given: Nothing) -> list[Category]:
    """The declared categories of one-off repair."""
    return one_offs.categories(settings)
