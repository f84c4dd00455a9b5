"""The passes of reflection: queueing operator messages, and judging them."""

from dataclasses import dataclass

from oko.questions.observation import Observation
from oko.questions.reflection import Reflection
from oko.refusals import NotFound
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations import observations
from oko_api.operations.connection import registers
from oko_api.operations.coverage import PendingCause
from oko_api.operations.indexing import IntakeReport
from oko_api.operations.naming import message_named
from oko_api.operations.passing import Order, carried_out
from oko_api.operations.run import run_report
from oko_api.operations.waiting import OnProgress
from oko_store import records, sessions, subjects
from oko_store.calls import Usage
from oko_store.defect_lists import Defect
from oko_store.planning import INTAKE, SETTLEMENT

_STAGES = {
    "scan": [INTAKE],
    "process": [Reflection.name, Observation.name, SETTLEMENT],
    "run": [INTAKE, Reflection.name, Observation.name, SETTLEMENT],
}


@dataclass(frozen=True)
class SessionSources:
    session_key: str
    sources: int


@dataclass(frozen=True)
class ReflectionReport:
    pass_id: str
    sessions: list[SessionSources]
    sources: int
    judged: int
    """In this pass."""
    pending: int
    causes: list[PendingCause]
    defects: list[Defect]
    """The ones that this pass recorded."""
    usage: dict[str, Usage]
    intake: IntakeReport | None
    refusal: str | None


def reflection_order(settings: Settings, verb: str, filters: Filters, source: str | None) -> Order:
    command = f"reflection {verb}"
    if source is None:
        return Order(command, _STAGES[verb], filters)
    with registers(settings) as connection:
        if not source.startswith(observations.PREFIX):
            return Order(
                command, [Reflection.name, SETTLEMENT], filters, message_named(connection, source)
            )
        if subjects.find(connection, Observation.name, source) is None:
            raise NotFound(f"no observation is named {source}; `oko reflection list` shows them")
    return Order(command, [Observation.name, SETTLEMENT], Filters(records.session_key(source)))


def reflect(settings: Settings, order: Order, on_progress: OnProgress | None) -> ReflectionReport:
    scans = INTAKE in order.stages
    with (
        carried_out(settings, order, on_progress) as ended,
        ended.backend.database.transaction() as connection,
    ):
        report = run_report(connection, ended)
        listed = sessions.newest_first(connection, ended.work.scope) if scans else []
    said, observed = report.coverage.reflection, report.coverage.observation
    return ReflectionReport(
        pass_id=report.pass_id,
        sessions=[SessionSources(session.session_key, session.messages) for session in listed],
        sources=said.judged + said.pending + observed.judged + observed.pending,
        judged=report.judged[Reflection.name] + report.judged[Observation.name],
        pending=said.pending + observed.pending,
        causes=said.causes + observed.causes,
        defects=[defect for defect in report.defects if defect.id in report.new_defects],
        usage=report.usage,
        intake=report.intake if scans else None,
        refusal=report.refusal,
    )
