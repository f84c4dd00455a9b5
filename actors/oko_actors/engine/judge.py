"""Asks one question about one subject, and stores the paid-for answer as it ends the job."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import psycopg

from oko.evaluation.cases import labelled_cases
from oko.model.exchange import Request
from oko.model.failures import ModelFailure
from oko.model.services import Service
from oko.questions.question import Judgment, Question
from oko_actors.engine.budget import JobBudget
from oko_actors.engine.client import LimitedClient
from oko_actors.engine.failures import fail
from oko_actors.engine.limiter import Caller
from oko_actors.engine.stage import QuestionStage, SettledStage, judge_route
from oko_actors.engine.worker import GiveBack, Worker
from oko_store.database import Connection, is_transient
from oko_store.fleet import jobs, passes, planning
from oko_store.fleet.jobs import Job
from oko_store.judging import calls, judgments, subjects
from oko_store.judging.calls import Paid
from oko_store.judging.judgments import NewJudgment
from oko_store.judging.subjects import Subject


@dataclass(frozen=True)
class _Answer:
    job: Job
    stage: QuestionStage[Any]
    subject: Subject
    new: NewJudgment
    paid: Paid


def caller_of(job: Job, most_calls: int | None = None) -> Caller:
    return Caller(
        job.route, (not job.urgent, job.priority, job.id, job.lease), most_calls, job.urgent
    )


def ask(worker: Worker, job: Job) -> None:
    service, stage = worker.service, worker.backend.stage(job.kind)
    if service is None or judge_route(service.route) != job.route:
        raise GiveBack
    assert isinstance(stage, QuestionStage)
    question, database = worker.questions[job.kind], worker.database
    loaded = worker.batched(_load, (stage, job), patience=0.1)
    if loaded is None:
        database.run(lambda connection: jobs.end(connection, job))
        return
    subject, context = loaded
    client = LimitedClient(
        worker.limiter,
        caller_of(job, service.most_calls),
        service,
        service.client(worker.settings),
        JobBudget(worker, job, service),
        partial(_control_request, stage, question, service),
    )
    paid = Paid(job.id, subject.id, client.calls, question.instructions)
    with client:  # which keeps its slot, so that no call starts before a failure is recorded
        try:
            new = _as_stored(question.ask(context, client, service), question.version, service)
        except Exception as error:
            if paid.calls:
                database.run(lambda connection: calls.add(connection, [paid]))
            if not isinstance(error, ModelFailure):
                raise
            fail(worker.backend, job, error)
            return
    _keep(worker, _Answer(job, stage, subject, new, paid))


def _control_request(
    stage: QuestionStage[Any], question: Question[Any, Any], service: Service
) -> Request | None:
    """Returns the same question about a packaged case, which holds nothing of the operator's."""
    context = _first_example(stage)
    return None if context is None else question.first_request(context, service)


@cache
def _first_example(stage: QuestionStage[Any]) -> object:
    return next((case.context for case in labelled_cases({stage.name: stage.example})), None)


def _load(
    connection: Connection, wanted: list[tuple[QuestionStage[Any], Job]]
) -> list[tuple[Subject, object] | None]:
    """Loads each job's subject and context. None if it changed or was judged since planning."""
    found = subjects.find_many(connection, [job.subject for _, job in wanted])
    current: dict[QuestionStage[Any], dict[Job, Subject]] = defaultdict(dict)
    for stage, job in wanted:
        if (subject := found.get((job.kind, job.subject))) and subject.job_input == job.input:
            current[stage][job] = subject
    loaded: dict[Job, tuple[Subject, object]] = {}
    for stage, own in current.items():
        contexts = stage.load_many(connection, [job.subject for job in own])
        loaded |= {job: (own[job], context) for job, context in zip(own, contexts, strict=True)}
    return [loaded.get(job) for _, job in wanted]


def _as_stored(judgment: Judgment, version: int, service: Service) -> NewJudgment:
    return NewJudgment(
        version=version,
        label=judgment.label,
        details=judgment.details,
        spans=judgment.spans,
        author=judgment.reply.model,
        service=service.origin,
        asked=service.asked,
        input_tokens=judgment.reply.input_tokens,
        output_tokens=judgment.reply.output_tokens,
        left_out=judgment.left_out,
    )


def _keep(worker: Worker, answer: _Answer) -> None:
    """Stores the answer, waiting out an outage of Postgres for as long as the worker runs."""
    while True:
        try:
            return worker.batched(_store, answer, atomic=True)
        except psycopg.Error as error:
            if not is_transient(error):
                worker.database.run(lambda connection: calls.add(connection, [answer.paid]))
                raise
            if worker.stopping.is_set():
                raise


def _store(connection: Connection, answers: list[_Answer]) -> list[None]:
    """Stores every call, and each answer whose job no other worker has leased since."""
    held = jobs.end_answered(connection, {answer.job: answer.new.label for answer in answers})
    kept = [answer for answer in answers if answer.job in held]
    settled = [a.stage.is_settled(connection, a.subject, a.new.label) for a in kept]
    judged = [(a.subject, replace(a.new, is_settled=s)) for a, s in zip(kept, settled, strict=True)]
    ids = dict(zip((a.job for a in kept), judgments.add_many(connection, judged), strict=True))
    calls.add(connection, [replace(a.paid, judgment_id=ids.get(a.job)) for a in answers])
    for answer, is_settled in zip(kept, settled, strict=True):
        if ids[answer.job] and isinstance(answer.stage, SettledStage) and not is_settled:
            planning.add_settlement(connection, answer.job)
    passes.note_success(connection, [job.id for job in held])
    return [None] * len(answers)
