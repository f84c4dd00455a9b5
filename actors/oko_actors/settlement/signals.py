"""Factory signals: reading each declared measure, and keeping its class defect in step."""

from dataclasses import dataclass, replace

from oko.settings import Settings
from oko_actors.settlement import executor_measures
from oko_actors.settlement.defects import register
from oko_actors.workplace import Workplace
from oko_store.database import Connection, Lock, lock, read_or_explain
from oko_store.defects import defect_lists, defects, measures, signals
from oko_store.defects.defects import NewDefect
from oko_store.defects.measures import Measured
from oko_store.defects.signals import Signal
from oko_store.fleet import jobs
from oko_store.fleet.jobs import Job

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


def act_on_signals(connection: Connection, settings: Settings) -> list[SignalReading]:
    """Hold `Lock.DEFECTS`."""
    declared = signals.declared(connection)
    return [_act(connection, read_signal(connection, settings, each)) for each in declared]


def pass_signals(place: Workplace, job: Job) -> None:
    def apply(connection: Connection) -> None:
        lock(connection, Lock.DEFECTS)
        causes = (reading.unreadable for reading in act_on_signals(connection, place.settings))
        jobs.end(connection, job, cause=next(filter(None, causes), None))

    place.database.run(apply)


def read_signal(connection: Connection, settings: Settings, signal: Signal) -> SignalReading:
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
    defect_id, evidence = reading.defect, evidence_of(reading)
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


def evidence_of(reading: SignalReading) -> str:
    subjects = "; ".join(
        f"{each.subject} is at {each.value} ({', '.join(each.members[:_SHOWN])})"
        for each in reading.subjects[:_SHOWN]
    )
    return f"{reading.name}: {reading.measure} is past the level of {reading.level:g}: {subjects}"
