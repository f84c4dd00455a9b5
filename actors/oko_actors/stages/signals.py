"""Factory signals: reading each declared measure, and keeping its class defect in step."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from oko.digest import AWAITING_MODEL, IDLE
from oko.executors import EXECUTOR
from oko.refusals import Refusal
from oko.settings import Settings
from oko_actors.engine.backend import Backend
from oko_actors.engine.stage import Outcome, Stage
from oko_actors.registers.defects import register
from oko_actors.registers.executors import sight
from oko_store.database import Connection, Lock, lock, read_or_explain
from oko_store.defects import defect_lists, defects, signals
from oko_store.defects.defects import NewDefect
from oko_store.defects.signals import Measured, Signal
from oko_store.fleet.jobs import SETTLEMENT, Job
from oko_store.supervision import roles

_SHOWN = 20
EXECUTOR_STATES = {"idle_executors": IDLE, "stuck_model_calls": AWAITING_MODEL}
"""The measures that read live transcripts, where the others read the registers."""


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
    watches_nothing: str | None
    """Why its value of zero says nothing."""


class Signals(Stage):
    name, title, queue = "signals", "Reading signals", SETTLEMENT

    def apply(self, connection: Connection, backend: Backend, job: Job) -> Outcome:
        lock(connection, Lock.DEFECTS)
        causes = (reading.unreadable for reading in act_on_signals(connection, backend.settings))
        return Outcome(cause=next(filter(None, causes), None))


def act_on_signals(connection: Connection, settings: Settings) -> list[SignalReading]:
    """Records or notes the class defect of each signal past its level. Hold `Lock.DEFECTS`."""
    declared = signals.declared(connection)
    return [_act(connection, read_signal(connection, settings, each)) for each in declared]


def read_signal(connection: Connection, settings: Settings, signal: Signal) -> SignalReading:
    defect = defects.open_of_class(connection, signal.shape_id, signal.name)
    if signal.measure in EXECUTOR_STATES:
        measured, cause = read_or_explain(
            connection, lambda c: _executors_waiting(c, settings, signal)
        )
    else:
        measured, cause = read_or_explain(connection, lambda c: signals.read(c, signal))
    if cause:
        cause = f"{signal.name}: {signal.measure} cannot be read: {cause}"
        return SignalReading(
            **vars(signal),
            value=None,
            subjects=[],
            defect=defect,
            action="unreadable",
            unreadable=cause,
            watches_nothing=None,
        )
    highest = max((each.value for each in measured), default=0)
    past = [each for each in measured if each.value > signal.level]
    if past and signal.measure == "shape_source_paths":
        # What was found stays found, so only what remains can ever let the class close.
        past = past if signals.paths_outstanding(connection, signal) > signal.level else []
    return SignalReading(
        **vars(signal),
        value=highest,
        subjects=past,
        defect=defect,
        action="none" if not past else "note" if defect else "record",
        unreadable=None,
        watches_nothing=None if highest else signals.why_nothing_to_watch(connection, signal),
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
    elif (defect := defects.find(connection, defect_id)) and all(
        change.note != evidence for change in defect_lists.history(connection, defect_id)
    ):
        defects.record(connection, defect, "noted", evidence)
    if reading.measure == "rediscovered_causes":
        _put_first(connection, reading)
    return replace(reading, defect=defect_id)


def _put_first(connection: Connection, reading: SignalReading) -> None:
    for each in reading.subjects:
        cause = defects.find(connection, each.subject)
        if cause and defects.mark_rediscovered(connection, cause.id):
            note = f"by the signal {reading.name}, which counts {each.value} rediscoveries"
            defects.record(connection, cause, "put first", note)


def evidence_of(reading: SignalReading) -> str:
    subjects = "; ".join(
        f"{each.subject} is at {each.value} ({', '.join(each.members[:_SHOWN])})"
        for each in reading.subjects[:_SHOWN]
    )
    return f"{reading.name}: {reading.measure} is past the level of {reading.level:g}: {subjects}"


def _executors_waiting(
    connection: Connection, settings: Settings, signal: Signal
) -> list[Measured]:
    """Counts the product's live executors that have been in the measure's state for the window."""
    limit, members = datetime.now(UTC) - timedelta(hours=signal.window_hours or 0), []
    for role in roles.at(connection).values():
        if role.role != EXECUTOR:
            continue
        seen = sight(connection, settings, role)
        if seen.unreadable and seen.product in (None, signal.product):
            raise Refusal(seen.unreadable)
        if seen.alive and seen.product == signal.product:
            if seen.transcript_unread:
                raise Refusal(seen.transcript_unread)
            if seen.state == EXECUTOR_STATES[signal.measure] and seen.since and seen.since <= limit:
                members.append(role.session)
    return [Measured(signal.product, len(members), members)]


STAGE = Signals()
