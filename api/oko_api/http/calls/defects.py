"""Defects, their shapes, and blockers."""

from typing import Literal

from oko.settings import Settings
from oko_api.http.calls.tasks import Claim, Release
from oko_api.http.registry import operation
from oko_api.http.requests import Given, Id, Listing, Name, Named, Signed, Words
from oko_api.operations.defects import blockers, defects, shapes
from oko_api.operations.defects.blockers import End
from oko_api.operations.defects.defects import STANDING_STATES, DefectDetail
from oko_api.operations.defects.shapes import ShapeDetail
from oko_store.defects.blockers import Blocker
from oko_store.defects.defect_lists import Defect
from oko_store.defects.defects import NewDefect
from oko_store.defects.shapes import ShapeEntry

Priority = Literal["low", "normal", "high"]


class DefectListing(Listing):
    states: tuple[Literal["open", "repaired", "closed", "dismissed", "withdrawn"], ...] = ()


class DefectRecord(Given):
    product: Name
    title: Words
    evidence: Words
    priority: Priority = "normal"
    surface: Words | None = None
    category: Words | None = None
    found_in: Words | None = None
    impact: Words | None = None
    repair: Words | None = None
    shape: Name | None = None
    by: Name = "operator"


class Note(Signed):
    text: Words


class Reasoned(Signed):
    reason: Words | None = None


class Merge(Named):
    into: Id


class NewBlocker(Given):
    waiting: Name
    on: Name
    reason: Words | None = None
    by: Name = "operator"


class OnlyOpen(Given):
    open: bool = False


@operation("defects.list")
def list_defects(settings: Settings, given: DefectListing) -> list[Defect]:
    """List defects with their quotes, newest first."""
    states = given.states or STANDING_STATES
    return defects.list_defects(settings, given.filters, states, given.limit)


@operation("defects.show")
def show_defect(settings: Settings, given: Named) -> DefectDetail:
    """A defect with its reviews, repairs and history."""
    return defects.show_defect(settings, given.id)


@operation("defects.record")
def record(settings: Settings, given: DefectRecord) -> DefectDetail:
    """Register a defect that no transcript shows."""
    new = NewDefect(**given.model_dump(exclude={"product", "evidence", "shape", "by"}))
    return defects.record_defect(
        settings, given.product, new, given.evidence, given.shape, given.by
    )


@operation("defects.note")
def note(settings: Settings, given: Note) -> DefectDetail:
    """Add a note to a defect's history."""
    return defects.note_defect(settings, given.id, given.text, given.by)


@operation("defects.claim")
def claim(settings: Settings, given: Claim) -> DefectDetail:
    """Give an open defect to a session."""
    return defects.claim_defect(settings, given.id, given.session)


@operation("defects.release_claim")
def release(settings: Settings, given: Release) -> DefectDetail:
    """Leave a defect without an owner."""
    return defects.release_defect(settings, given.id, given.session, given.by)


@operation("defects.dismiss")
def dismiss(settings: Settings, given: Reasoned) -> DefectDetail:
    """Set aside what is no defect."""
    return defects.dismiss_defect(settings, given.id, given.reason, given.by)


@operation("defects.reopen")
def reopen(settings: Settings, given: Reasoned) -> DefectDetail:
    """Open a defect again, and withdraw its repair if it has one."""
    return defects.reopen_defect(settings, given.id, given.reason, given.by)


@operation("shapes.list")
def list_shapes(settings: Settings, given: Listing) -> list[ShapeEntry]:
    """List shapes, ranked by their open instances."""
    return shapes.list_shapes(settings, given.filters, given.limit)


@operation("shapes.show")
def show_shape(settings: Settings, given: Named) -> ShapeDetail:
    """A shape with its defects and reviews."""
    return shapes.show_shape(settings, given.id, None)


@operation("shapes.merge")
def merge_shapes(settings: Settings, given: Merge) -> ShapeDetail:
    """Make two shapes one."""
    return shapes.merge_shapes(settings, given.id, given.into, None)


@operation("blockers.add")
def add_blocker(settings: Settings, given: NewBlocker) -> Blocker:
    """Record that one thing waits on another."""
    return blockers.add_blocker(settings, given.waiting, given.on, given.reason, given.by)


@operation("blockers.resolve")
def resolve_blocker(settings: Settings, given: Named) -> Blocker:
    """End a wait."""
    return blockers.resolve_blocker(settings, given.id)


@operation("blockers.list")
def list_blockers(settings: Settings, given: OnlyOpen) -> list[Blocker]:
    """List what waits on what."""
    return blockers.list_blockers(settings, only_open=given.open)


@operation("blockers.roots")
def roots(settings: Settings, given: Named) -> list[End]:
    """The causes that something finally rests on."""
    return blockers.roots_of(settings, given.id)
