"""Factory signals: reading each declared measure, and keeping its class defect in step."""

from dataclasses import dataclass, replace

from oko.masking import mask
from oko.refusals import NotFound, Refusal
from oko.settings import Settings
from oko_api.operations import executor_measures
from oko_api.operations.connection import changing, read_or_explain, registers
from oko_api.operations.defect_changes import register
from oko_store import defect_lists, defects, measures, products, shapes, signals
from oko_store.database import Connection
from oko_store.defects import NewDefect
from oko_store.measures import MEASURES, Measured
from oko_store.signals import Declaration, Signal

_SHOWN = 20


@dataclass(frozen=True)
class SignalReading(Signal):
    value: int | None
    """That of its highest subject. None if the measure cannot be read."""
    subjects: list[Measured]
    """Those past the level."""
    defect: str | None
    """The open class defect of its product and shape."""
    action: str
    """What a pass does, or did: `record`, `note`, `none` or `unreadable`."""
    unreadable: str | None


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
        return _read(connection, settings, _named(connection, given.name)[0])


def remove(settings: Settings, name: str) -> Signal:
    with changing(settings) as connection:
        [signal] = _named(connection, name, or_defect=False)
        signals.remove(connection, name)
        return signal


def list_signals(settings: Settings) -> list[SignalReading]:
    with registers(settings) as connection:
        return [_read(connection, settings, signal) for signal in signals.declared(connection)]


def run_pass(settings: Settings) -> list[SignalReading]:
    with changing(settings) as connection:
        return [
            _act(connection, _read(connection, settings, s)) for s in signals.declared(connection)
        ]


def remaining(settings: Settings, name: str | None, *, close: bool) -> list[Remaining]:
    """Closes each class defect whose signals are all readable, and within their levels."""
    with changing(settings) as connection:
        chosen = signals.declared(connection) if name is None else _named(connection, name)
        readings, closed = [_read(connection, settings, signal) for signal in chosen], set()
        for defect_id, shape_id in {(r.defect, r.shape_id) for r in readings if r.defect and close}:
            if why_class_stands(connection, settings, shape_id) is None:
                note = "no subject remains past the level"
                defects.record(connection, defect_id, "closed", note, state="closed")
                closed.add(defect_id)
        return [Remaining(**vars(reading), closed=reading.defect in closed) for reading in readings]


def why_class_stands(connection: Connection, settings: Settings, shape_id: str) -> str | None:
    own = (signal for signal in signals.declared(connection) if signal.shape_id == shape_id)
    readings = (_read(connection, settings, signal) for signal in own)
    return next(
        (r.unreadable or _evidence(r) for r in readings if r.unreadable or r.subjects), None
    )


def _named(connection: Connection, name: str, *, or_defect: bool = True) -> list[Signal]:
    defect = defects.locked(connection, name) if or_defect else None
    shape_id = defect.shape_id if defect and defect.signal else None
    if found := [
        s for s in signals.declared(connection) if name == s.name or s.shape_id == shape_id
    ]:
        return found
    raise NotFound(f"no signal is named {name}; `oko reflection signals list` shows them")


def _read(connection: Connection, settings: Settings, signal: Signal) -> SignalReading:
    defect = defects.open_of_class(connection, signal.shape_id)
    if signal.measure in executor_measures.STATES:
        measured, cause = read_or_explain(
            connection, lambda c: executor_measures.read(c, settings, signal)
        )
    else:
        measured, cause = read_or_explain(connection, lambda c: measures.read(c, signal))
    if cause:
        cause = f"{signal.name}: {signal.measure} cannot be read: {cause}"
        return SignalReading(
            **vars(signal),
            value=None,
            subjects=[],
            defect=defect,
            action="unreadable",
            unreadable=cause,
        )
    past = [each for each in measured if each.value > signal.level]
    return SignalReading(
        **vars(signal),
        value=max((each.value for each in measured), default=0),
        subjects=past,
        defect=defect,
        action="none" if not past else "note" if defect else "record",
        unreadable=None,
    )


def _act(connection: Connection, reading: SignalReading) -> SignalReading:
    if not reading.subjects:
        return reading
    defect_id, evidence = reading.defect, _evidence(reading)
    if defect_id is None:
        new = NewDefect(
            reading.title,
            reading.priority,
            impact=reading.impact,
            repair=reading.mechanism,
            signal=reading.name,
        )
        defect_id = register(
            connection, reading.product_id, new, evidence, f"signal {reading.name}"
        )
        defects.place(connection, defect_id, reading.product_id, reading.shape_id)
    elif all(change.note != evidence for change in defect_lists.history(connection, defect_id)):
        defects.record(connection, defect_id, "noted", evidence)
    return replace(reading, defect=defect_id)


def _evidence(reading: SignalReading) -> str:
    subjects = "; ".join(
        f"{each.subject} is at {each.value} ({', '.join(each.members[:_SHOWN])})"
        for each in reading.subjects[:_SHOWN]
    )
    return f"{reading.name}: {reading.measure} is past the level of {reading.level:g}: {subjects}"
