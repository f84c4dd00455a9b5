"""Reflection: queueing operator messages and observations, and judging them."""

import hashlib
import json
from dataclasses import dataclass

from oko.masking import mask
from oko.questions.instruction import Instruction
from oko.questions.observation import Observation, observation_text
from oko.questions.reflection import Reflection
from oko.settings import Settings
from oko_api.filters import Filters
from oko_api.operations.connection import registers, retry_on_deadlock
from oko_api.operations.declaration import Id, Name, PassFilters, Words, operation
from oko_api.operations.fleet.run import run_report
from oko_api.operations.fleet.starting import PassRequest, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.judging.coverage import PendingCause
from oko_api.operations.naming import message_named
from oko_api.operations.sessions.failed_sessions import failed_sessions, refusal_of
from oko_api.operations.sessions.indexing import IntakeReport
from oko_store.defects import reflections
from oko_store.defects.defect_lists import Defect
from oko_store.defects.reflections import ReflectionEntry
from oko_store.fleet.jobs import INTAKE, SETTLEMENT
from oko_store.judging import subjects
from oko_store.judging.calls import Usage
from oko_store.scope import Scope
from oko_store.sessions import products, records, sessions

_QUESTIONS = (Reflection.name, Observation.name, Instruction.name)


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


@operation("reflection.scan")
def scan_request(filters: PassFilters) -> PassRequest:
    """Index transcripts and queue their messages, without asking a model."""
    return PassRequest.of("reflection scan", filters)


@operation("reflection.process")
def process_request(
    settings: Settings, filters: PassFilters, source: Id | None = None
) -> PassRequest:
    """Judge the pending messages and observations."""
    command = "reflection process"
    if source is None:
        return PassRequest.of(command, filters)
    with registers(settings) as connection:
        for question in (Observation.name, Instruction.name):
            if session := subjects.session_of(connection, question, source):
                return PassRequest(command, [question, SETTLEMENT], Filters(session))
        message_id = message_named(connection, source)
    return PassRequest(command, [Reflection.name, SETTLEMENT], filters, message_id)


@operation("reflection.run")
def scan_and_process_request(filters: PassFilters) -> PassRequest:
    """Scan, then process."""
    return PassRequest.of("reflection run", filters)


def reflect(
    settings: Settings, request: PassRequest, on_progress: OnProgress | None
) -> ReflectionReport:
    scans = INTAKE in request.stages
    with run_pass(settings, request, on_progress) as ended:
        report, read, scope = run_report(ended), ended.backend.database.run, ended.work.scope
        listed = read(lambda connection: sessions.newest_first(connection, scope)) if scans else []
        failed = read(lambda connection: failed_sessions(connection, ended)) if scans else []
    covered = [getattr(report.coverage, question) for question in _QUESTIONS]
    return ReflectionReport(
        pass_id=report.pass_id,
        sessions=[SessionSources(session.session_key, session.messages) for session in listed],
        sources=sum(own.judged + own.pending for own in covered),
        judged=sum(report.judged[question] for question in _QUESTIONS),
        pending=sum(own.pending for own in covered),
        causes=[cause for own in covered for cause in own.causes],
        defects=[defect for defect in report.defects if defect.id in report.new_defects],
        usage=report.usage,
        intake=report.intake if scans else None,
        refusal=report.refusal or refusal_of(failed),
    )


@dataclass(frozen=True)
class Observed(ReflectionEntry):
    reused: bool
    """The same was observed last time, so its assessment stands."""


@operation("reflection.observe")
@retry_on_deadlock
def observe(
    settings: Settings,
    machine: Name,
    service: Name,
    operation: Words,
    cause: Words,
    state: Words,
    product: Name | None = None,
) -> Observed:
    """Keep a failure of a machine or a service for the judge.

    An operation of a service on a machine is one source, whose latest evidence counts.
    """
    given = {
        "machine": machine,
        "service": service,
        "operation": operation,
        "cause": cause,
        "state": state,
    }
    fields = {name: mask(text) for name, text in given.items()}
    identity = json.dumps([machine, service, operation, product and product.lower()])
    name = "observation-" + hashlib.sha256(identity.encode()).hexdigest()[:16]
    text = observation_text(fields)
    with registers(settings) as connection, connection.transaction():
        product_id = products.ensure(connection, product or fields["service"])
        was = subjects.find(connection, Observation.name, name)
        now = records.ask_about(
            connection, Observation.name, name, product_id, text, {"fields": fields}
        )
        [entry] = reflections.entries(connection, Scope(records.session_key(name)), False, None)
        return Observed(**vars(entry), reused=bool(was and was.fingerprint == now.fingerprint))
