"""Declaring factory signals, reading them, and closing their class defects."""

from dataclasses import dataclass, replace

from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_actors.settlement import executor_measures
from oko_actors.settlement.signals import SignalReading, act_on_signals, evidence_of, read_signal
from oko_api.operations.connection import changing, registers
from oko_store.database import Connection
from oko_store.defects import defects, shapes, signals
from oko_store.defects.measures import MEASURES
from oko_store.defects.signals import Declaration, Signal
from oko_store.sessions import products


@dataclass(frozen=True)
class Remaining(SignalReading):
    closed: bool


def declare(settings: Settings, given: Declaration) -> SignalReading:
    """Declaring a name again replaces it."""
    has_window = {name: measure.has_window for name, measure in MEASURES.items()}
    has_window |= dict.fromkeys(executor_measures.STATES, True)
    if given.measure not in has_window:
        raise Refusal(f"no measure is named {given.measure}; Oko measures {', '.join(has_window)}")
    if has_window[given.measure] and given.window_hours is None:
        raise Refusal(f"{given.measure} needs --window-hours; Oko states no window itself")
    given = replace(
        given, title=mask(given.title), impact=mask(given.impact), mechanism=mask(given.mechanism)
    )
    with changing(settings) as connection:
        product_id = products.ensure(connection, given.product)
        known = shapes.named(connection, given.shape, product_id)
        if not known and shapes.is_id(given.shape):
            raise NotFound(f"{given.product} has no {given.shape}; `oko shapes list` shows them")
        signals.declare(
            connection,
            given,
            known[0] if known else shapes.ensure(connection, product_id, given.shape),
        )
        return read_signal(connection, settings, _named(connection, given.name)[0])


def remove(settings: Settings, name: str) -> Signal:
    with changing(settings) as connection:
        [signal] = _named(connection, name, or_defect=False)
        signals.remove(connection, name)
        return signal


def list_signals(settings: Settings) -> list[SignalReading]:
    with registers(settings) as connection:
        return [
            read_signal(connection, settings, signal) for signal in signals.declared(connection)
        ]


def run_pass(settings: Settings) -> list[SignalReading]:
    with changing(settings) as connection:
        return act_on_signals(connection, settings)


def remaining(settings: Settings, name: str | None, *, close: bool) -> list[Remaining]:
    """Closes each class defect whose signals are all readable, and within their levels."""
    with changing(settings) as connection:
        chosen = signals.declared(connection) if name is None else _named(connection, name)
        readings, closed = [read_signal(connection, settings, signal) for signal in chosen], set()
        for defect_id, shape_id in {(r.defect, r.shape_id) for r in readings if r.defect and close}:
            if why_class_stands(connection, settings, shape_id) is None:
                note = "no subject remains past the level"
                defects.record(connection, defect_id, "closed", note, state="closed")
                closed.add(defect_id)
        return [Remaining(**vars(reading), closed=reading.defect in closed) for reading in readings]


def why_class_stands(connection: Connection, settings: Settings, shape_id: str) -> str | None:
    own = (signal for signal in signals.declared(connection) if signal.shape_id == shape_id)
    readings = (read_signal(connection, settings, signal) for signal in own)
    return next(
        (r.unreadable or evidence_of(r) for r in readings if r.unreadable or r.subjects), None
    )


def _named(connection: Connection, name: str, *, or_defect: bool = True) -> list[Signal]:
    defect = defects.locked(connection, name) if or_defect else None
    shape_id = defect.shape_id if defect and defect.signal else None
    if found := [
        s for s in signals.declared(connection) if name == s.name or s.shape_id == shape_id
    ]:
        return found
    raise NotFound(f"no signal is named {name}; `oko reflection signals list` shows them")
