"""One defect: showing it, and changing it by hand."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from oko.evidence import Span
from oko.fields import Record
from oko.labels import OPEN_DEFECT_STATES
from oko.masking import mask
from oko.questions.shape import Shape
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.registers.defects import register
from oko_actors.registers.mechanisms import follow_defect, give_shape
from oko_api.operations.connection import changing, registers, retry_on_deadlock
from oko_api.operations.declaration import (
    Id,
    Ids,
    Name,
    Priority,
    Words,
    operation,
)
from oko_api.operations.defects import mechanism_states
from oko_api.operations.defects.revisions import revision_named
from oko_api.operations.naming import defect_named, shape_named
from oko_api.operations.supervision.roles import session_or_role
from oko_store.database import Connection
from oko_store.defects import defect_lists, defects, faults, repairs, shapes
from oko_store.defects.defect_lists import Change, Defect
from oko_store.defects.defects import NewDefect
from oko_store.defects.repairs import Repair, Review
from oko_store.judging import judgments, subjects, triage
from oko_store.judging.dismissals import NO_REASON
from oko_store.judging.judgments import NewJudgment
from oko_store.sessions import products

Decider = Callable[[Connection, Defect, str | None, str], Record | None]
"""Changes a defect, for a reason and in a name. Returns what it overwrote, or None if no change."""


@dataclass(frozen=True)
class DefectDetail(Defect):
    reviews: list[Review]
    repairs: list[Repair]
    history: list[Change]

    @property
    def is_marked_mended(self) -> bool:
        said = [each.change for each in self.history if each.change in ("mended", "reopened")]
        return said[-1:] == ["mended"]


@operation("defects.show")
def show_defect(settings: Settings, id: Id) -> DefectDetail:
    """A defect with its reviews, repairs and history."""
    with registers(settings) as connection:
        return detail_of(connection, id)


def detail_of(connection: Connection, name: str) -> DefectDetail:
    defect = defect_named(connection, name)
    return DefectDetail(
        **vars(defect),
        reviews=repairs.reviews_of(connection, defect.id),
        repairs=repairs.of_defect(connection, defect.id),
        history=defect_lists.history(connection, defect.id),
    )


@operation("defects.record")
@retry_on_deadlock
def record_defect(
    settings: Settings,
    product: Name,
    title: Words,
    evidence: Words,
    priority: Priority = "normal",
    surface: Words | None = None,
    category: Words | None = None,
    found_in: Words | None = None,
    impact: Words | None = None,
    repair: Words | None = None,
    shape: Name | None = None,
    by: Name = "operator",
) -> DefectDetail:
    """Register a defect that no transcript shows.

    Asks no model. Its shape is queued, unless one is given.
    """
    with changing(settings) as connection:
        if found_in and re.fullmatch(r"\S+@\S+", found_in):
            found_in = str(revision_named(connection, settings, found_in))
        new = NewDefect(
            title=title,
            priority=priority,
            surface=surface,
            category=category,
            found_in=found_in,
            impact=impact,
            repair=repair,
        )
        defect_id = register(connection, products.ensure(connection, product), new, evidence, by)
        if shape:
            if shapes.is_id(shape):
                shape = shapes.name_of(connection, shape_named(connection, shape, product))
            _name_shape(connection, defect_id, mask(shape), by)
        return detail_of(connection, defect_id)


@operation("defects.note")
@retry_on_deadlock
def note_defect(settings: Settings, id: Id, text: Words, by: Name = "operator") -> DefectDetail:
    """Add a note to a defect's history."""
    with changing(settings) as connection:
        defect = defect_named(connection, id)
        defects.record(connection, defect, "noted", mask(text), by=by)
        return detail_of(connection, defect.id)


@operation("defects.claim")
@retry_on_deadlock
def claim_defect(settings: Settings, id: Id, session: Id) -> DefectDetail:
    """Give an open defect to a session."""
    # It takes no lock, since the write compares the defect's version.
    with registers(settings) as connection, connection.transaction():
        defect, key = defect_named(connection, id), session_or_role(connection, settings, session)
        require_open(defect)
        require_owner(defect, key)
        if defect.owner is None:
            defects.record(connection, defect, "claimed", f"by {key}", by=key, owner=key)
        return detail_of(connection, defect.id)


@operation("defects.release_claim")
@retry_on_deadlock
def release_defect(
    settings: Settings, id: Id, session: Id | None = None, by: Name = "operator"
) -> DefectDetail:
    """Leave a defect without an owner.

    A session can release only its own claim. The operator, who names none, can release any.
    """
    with changing(settings) as connection:
        defect = defect_named(connection, id)
        if session is not None:
            by = session_or_role(connection, settings, session)
            require_owner(defect, by)
        if defect.owner:
            defects.record(
                connection, defect, "claim released", f"of {defect.owner}", by=by, owner=None
            )
        return detail_of(connection, defect.id)


@operation("defects.reopen")
def reopen_defect(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> DefectDetail:
    """Open a defect again, and withdraw its repair if it has one."""
    return reopen_defects(settings, (id,), reason, by)[0]


@operation("defects.reopen_many")
@retry_on_deadlock
def reopen_defects(
    settings: Settings, ids: Ids, reason: Words | None = None, by: Name = "operator"
) -> list[DefectDetail]:
    """Open several defects again, or none if one is refused."""
    with changing(settings) as connection:
        named = _each_named(connection, ids)
        for defect in named:
            _reopen(connection, defect, reason, by)
        return [detail_of(connection, defect.id) for defect in named]


def _reopen(connection: Connection, defect: Defect, reason: str | None, by: str) -> None:
    is_marked = faults.is_marked_mended(connection, defect.id)
    if defect.state == "open" and not is_marked:
        raise Refusal(f"{defect.id} is open, and carries no repair to withdraw")
    if defect.signal and defect.shape_id:
        other = defects.open_of_class(connection, defect.shape_id, defect.signal)
        if other and defect.state not in OPEN_DEFECT_STATES:
            raise Refusal(f"{other} is already open for the same signal; use that one")
    repairs.withdraw(connection, defect.id)
    was = "marked mended" if defect.state == "open" else defect.state
    was += f" in {defect.repaired_in}" if defect.repaired_in else ""
    _move(connection, defect, "reopened", "open", reason or f"it was {was}", by)
    if is_marked:
        faults.follow_mended_mark(connection, defect.id)


@operation("defects.dismiss")
def dismiss_defect(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> DefectDetail:
    """Set aside what is no defect."""
    return dismiss_defects(settings, (id,), reason, by)[0]


@operation("defects.dismiss_many")
@retry_on_deadlock
def dismiss_defects(
    settings: Settings, ids: Ids, reason: Words | None = None, by: Name = "operator"
) -> list[DefectDetail]:
    """Dismiss several defects, or none if one is refused."""
    return _decide_on(settings, ids, "dismiss", reason, by)


@operation("defects.mended")
def mend_defect(
    settings: Settings, id: Id, reason: Words | None = None, by: Name = "operator"
) -> DefectDetail:
    """Mark a true fault as dealt with. Its state stays, and it still counts."""
    return mend_defects(settings, (id,), reason, by)[0]


@operation("defects.mended_many")
@retry_on_deadlock
def mend_defects(
    settings: Settings, ids: Ids, reason: Words | None = None, by: Name = "operator"
) -> list[DefectDetail]:
    """Mark several defects mended, or none if one is refused."""
    return _decide_on(settings, ids, "mended", reason, by)


def _decide_on(
    settings: Settings, ids: tuple[str, ...], action: str, reason: str | None, by: str
) -> list[DefectDetail]:
    with changing(settings) as connection:
        named = _each_named(connection, ids)
        earlier = {each.id: DECIDERS[action](connection, each, reason, by) for each in named}
        changed = {name: was for name, was in earlier.items() if was is not None}
        triage.add(connection, action, changed)
        return [detail_of(connection, defect.id) for defect in named]


def _each_named(connection: Connection, ids: tuple[str, ...]) -> list[Defect]:
    named = (defect_named(connection, name) for name in ids)
    return [*{defect.id: defect for defect in named}.values()]


def _dismiss(connection: Connection, defect: Defect, reason: str | None, by: str) -> Record | None:
    if defect.state == "dismissed":
        return None
    if defect.state == "closed":
        raise Refusal(f"{defect.id} is closed; `oko defects reopen` it first")
    with mechanism_states.watching(connection, defect.shape_id) as states:
        _move(connection, defect, "dismissed", "dismissed", reason or NO_REASON, by)
    return {"state": defect.state, "owner": defect.owner, **states}


def _mend(connection: Connection, defect: Defect, reason: str | None, by: str) -> Record | None:
    if defect.state not in OPEN_DEFECT_STATES:
        require_open(defect)
    if faults.is_marked_mended(connection, defect.id):
        return None
    defects.record(connection, defect, "mended", mask(reason or "marked as dealt with"), by=by)
    faults.follow_mended_mark(connection, defect.id)
    return {}


DECIDERS: dict[str, Decider] = {"dismiss": _dismiss, "mended": _mend}
"""By the decision's action. Hold `Lock.DEFECTS`."""


def require_open(defect: Defect) -> None:
    if defect.state == "repaired":
        raise Refusal(
            f"{defect.id} already carries the repair {defect.repaired_in}; audit that repair, or "
            f"reopen the defect with `oko defects reopen {defect.id}` if it does not hold"
        )
    if defect.state != "open":
        raise Refusal(f"{defect.id} is {defect.state}; `oko defects reopen {defect.id}` reopens it")


def require_owner(defect: Defect, session: str) -> None:
    if defect.owner not in (None, session):
        raise Refusal(
            f"{defect.id} is owned by {defect.owner}; if that session has stopped, "
            f"`oko tasks continue --session {defect.owner}` hands on its work"
        )


def _move(
    connection: Connection, defect: Defect, change: str, state: str, reason: str, by: str
) -> None:
    defects.record(connection, defect, change, mask(reason), state=state, by=by, owner=None)
    follow_defect(connection, defect.id)


def _name_shape(connection: Connection, defect_id: str, shape: str, by: str) -> None:
    """Records the shape as the person's own judgment, so that no model is asked for one."""
    defect = defects.find(connection, defect_id)
    subject = subjects.find(connection, Shape.name, defect_id, for_update=True)
    assert defect is not None
    assert subject is not None
    [(event_id, quote)] = defects.quotes(connection, defect_id, 1)
    given = NewJudgment(Shape.version, "new", {"name": shape}, [Span(event_id, 0, quote)], by)
    settled = replace(subject, judgment_id=judgments.add(connection, subject, given))
    give_shape(connection, defect, defect.product_id, shape)
    subjects.mark_settled(connection, settled)
