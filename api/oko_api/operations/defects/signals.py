"""Declaring factory signals, reading them, and closing their class defects."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.stages.signals import (
    EXECUTOR_STATES,
    SignalReading,
    act_on_signals,
    evidence_of,
    read_signal,
)
from oko_api.operations.connection import changing, registers, retry_on_deadlock
from oko_api.operations.declaration import Hours, Id, Name, Priority, Time, Words, operation
from oko_store.database import Connection
from oko_store.defects import defects, shapes, signals
from oko_store.defects.signals import MEASURES, Declaration, Signal
from oko_store.sessions import products


@dataclass(frozen=True)
class Remaining(SignalReading):
    closed: bool


@operation("signals.declare")
@retry_on_deadlock
def declare(
    settings: Settings,
    *,
    name: Name,
    measure: Name,
    window_hours: Hours | None = None,
    level: Annotated[float, Field(ge=0, le=10**9)],
    product: Name,
    shape: Name,
    title: Words,
    impact: Words,
    mechanism: Words,
    priority: Priority = "normal",
    by: Name = "operator",
) -> SignalReading:
    """Name a measure, its level, and the defect to record past it.

    Declaring a name again replaces it.
    """
    has_window = {known: not each.is_of_shape for known, each in MEASURES.items()}
    has_window |= dict.fromkeys(EXECUTOR_STATES, True)
    if measure not in has_window:
        raise Refusal(f"no measure is named {measure}; Oko measures {', '.join(has_window)}")
    if has_window[measure] and window_hours is None:
        raise Refusal(f"{measure} needs --window-hours; Oko states no window itself")
    declared = Declaration(
        name=name,
        measure=measure,
        window_hours=window_hours,
        level=level,
        product=product,
        shape=shape,
        title=mask(title),
        impact=mask(impact),
        mechanism=mask(mechanism),
        priority=priority,
        declared_by=by,
    )
    with changing(settings) as connection:
        product_id = products.ensure(connection, product)
        known = shapes.named(connection, shape, product_id)
        if not known and shapes.is_id(shape):
            raise NotFound(f"{product} has no {shape}; `oko shapes list` shows them")
        shape_id = known[0] if known else shapes.ensure(connection, product_id, shape)
        signals.declare(connection, declared, shape_id)
        return read_signal(connection, settings, _named(connection, name)[0])


@operation("signals.remove")
@retry_on_deadlock
def remove(settings: Settings, id: Id) -> Signal:
    """Drop a declaration."""
    with changing(settings) as connection:
        [signal] = _named(connection, id, or_defect=False)
        signals.remove(connection, id)
        return signal


@operation("signals.list")
def list_signals(
    settings: Settings, since: Time | None = None, until: Time | None = None
) -> list[SignalReading]:
    """Read every signal, or those declared in a period, and say what a pass would do."""
    with registers(settings) as connection:
        declared = signals.declared(connection, since, until)
        return [read_signal(connection, settings, signal) for signal in declared]


@operation("signals.pass")
@retry_on_deadlock
def run_pass(settings: Settings) -> list[SignalReading]:
    """Record the class defect of each signal past its level, or note the open one."""
    with changing(settings) as connection:
        return act_on_signals(connection, settings)


@operation("signals.remaining")
@retry_on_deadlock
def remaining(settings: Settings, id: Id | None = None, dry_run: bool = False) -> list[Remaining]:
    """List the subjects past each level, and close a class defect that has none.

    A class defect closes only if its signals are all readable, and within their levels.
    """
    with changing(settings) as connection:
        chosen = signals.declared(connection) if id is None else _named(connection, id)
        readings, closed = [read_signal(connection, settings, signal) for signal in chosen], set()
        for defect_id, shape_id in {
            (r.defect, r.shape_id) for r in readings if r.defect and not dry_run
        }:
            defect = defects.find(connection, defect_id)
            if defect and why_class_stays_open(connection, settings, shape_id) is None:
                note = "no subject remains past the level"
                defects.record(connection, defect, "closed", note, state="closed")
                closed.add(defect_id)
        return [Remaining(**vars(reading), closed=reading.defect in closed) for reading in readings]


def why_class_stays_open(connection: Connection, settings: Settings, shape_id: str) -> str | None:
    own = (signal for signal in signals.declared(connection) if signal.shape_id == shape_id)
    readings = (read_signal(connection, settings, signal) for signal in own)
    return next(
        (r.unreadable or evidence_of(r) for r in readings if r.unreadable or r.subjects), None
    )


def _named(connection: Connection, name: str, *, or_defect: bool = True) -> list[Signal]:
    defect = defects.find(connection, name) if or_defect else None
    shape_id = defect.shape_id if defect and defect.signal else None
    if found := [
        s for s in signals.declared(connection) if name == s.name or s.shape_id == shape_id
    ]:
        return found
    raise NotFound(f"no signal is named {name}; `oko reflection signals list` shows them")
