"""Asks a job's question, and stores the paid-for answer as it ends the job."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any

import psycopg

from oko.evaluation.cases import labelled_cases
from oko.model.exchange import Request
from oko.model.failures import ItemFailure, ModelFailure
from oko.model.services import Service
from oko.questions.question import Batch, Judgment, Question
from oko_actors.engine.budget import JobBudget
from oko_actors.engine.client import LimitedClient, RefusedItem
from oko_actors.engine.failures import fail
from oko_actors.engine.limiter import Caller
from oko_actors.engine.stage import QuestionStage, SettledStage, judge_route
from oko_actors.engine.worker import GiveBack, Worker
from oko_store.database import Connection, Lock, is_transient, lock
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
    judge = _Judge(worker, service, stage, worker.questions[job.kind])
    if service.takes_batches and stage.question.most_in_batch > 1:
        with _behind(worker, job, stage.question.most_in_batch - 1) as others:
            judge.ask_together(job, others)
    else:
        judge.ask_alone(job)


@contextmanager
def _behind(worker: Worker, first: Job, most: int) -> Iterator[list[Job]]:
    """Holds the jobs that can share this one's call, and puts back those that do not end."""
    others = worker.database.run(lambda connection: jobs.lease_behind(connection, first, most))
    worker.held.update(others)

    def put_back(connection: Connection) -> None:
        lock(connection, Lock.PLANNING)
        jobs.hold_again(connection, others)
        planning.cancel_unwanted(connection)

    try:
        yield others
    finally:
        worker.held.difference_update(others)
        if others:
            worker.database.run(put_back)


@dataclass(frozen=True)
class _Judge:
    worker: Worker
    service: Service
    stage: QuestionStage[Any]
    question: Question[Any, Any]

    def ask_alone(self, job: Job) -> None:
        loaded = self.worker.batched(_load, (self.stage, job), patience=0.1)
        if loaded is None:
            return self.worker.database.run(lambda connection: jobs.end(connection, job))
        subject, context = loaded
        client = self._client(job)
        paid = Paid(job.id, subject.id, client.calls, self.question.instructions)
        with client:  # which keeps its slot, so that no call starts before a failure is recorded
            try:
                judgment = self.question.ask(context, client, self.service)
            except Exception as error:
                return self._fail(job, paid, error)
        return _keep(self.worker, self._answer(job, subject, judgment, paid))

    def ask_together(self, first: Job, others: list[Job]) -> None:
        """Asks about the first jobs in one call, and then about each that it left unanswered.

        Any error of the others' is dropped, since each meets it again when its own turn comes.
        """
        if (built := self._batch([first, *others])) is None:
            return self.ask_alone(first)
        batch, asked = built
        ids = [subject.id for subject in asked.values()]
        client, found = self._client(first), {}
        paid = Paid(first.id, ids[0], client.calls, self.question.instructions, None, ids[1:])
        with client:
            try:
                found = self.question.judgments_in(batch, client.ask(batch.request))
            except (ItemFailure, RefusedItem):
                pass  # asking each alone shows which is at fault
            except Exception as error:
                return self._fail(first, paid, error)
        self._record(paid)
        steps = {
            job: partial(
                _keep,
                self.worker,
                self._answer(job, subject, found[number], replace(paid, calls=[])),
            )
            for number, (job, subject) in enumerate(asked.items())
            if number in found
        }
        steps |= {job: partial(self.ask_alone, job) for job in asked if job not in steps}
        errors = {job: _error_of(step) for job, step in steps.items()}
        if own := errors[first]:
            raise own
        return None

    def _batch(self, held: list[Job]) -> tuple[Batch[Any], dict[Job, Subject]] | None:
        """Builds the largest call that the budgets cover. None leaves the first job by itself."""
        try:
            loaded = self.worker.database.run(lambda c: _load(c, [(self.stage, j) for j in held]))
            current = {job: each for job, each in zip(held, loaded, strict=True) if each}
            batch = self.question.batch([context for _, context in current.values()], self.service)
        except Exception:  # the item at fault meets it again by itself
            return None
        budget = JobBudget(self.worker, held[0], self.service)
        while (size := len(batch.contexts)) > 1 and not budget.covers(batch.request):
            batch = self.question.batch(batch.contexts[: size // 2], self.service)
        asked = {job: subject for job, (subject, _) in islice(current.items(), size)}
        return (batch, asked) if size > 1 and held[0] in asked else None

    def _client(self, job: Job) -> LimitedClient:
        return LimitedClient(
            self.worker.limiter,
            caller_of(job, self.service.most_calls),
            self.service,
            self.service.client(self.worker.settings),
            JobBudget(self.worker, job, self.service),
            partial(_control_request, self.stage, self.question, self.service),
        )

    def _answer(self, job: Job, subject: Subject, judgment: Judgment, paid: Paid) -> _Answer:
        new = _as_stored(judgment, self.question.version, self.service)
        return _Answer(job, self.stage, subject, new, paid)

    def _fail(self, job: Job, paid: Paid, error: Exception) -> None:
        self._record(paid)
        if not isinstance(error, ModelFailure):
            raise error
        fail(self.worker.backend, job, error)

    def _record(self, paid: Paid) -> None:
        if paid.calls:
            add = partial(self.worker.database.run, lambda c: calls.add(c, [paid]))
            _through_outages(self.worker, add)


def _error_of(step: Callable[[], None]) -> Exception | None:
    try:
        step()
    except Exception as error:
        return error
    return None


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
    """Stores the answer, or else at least what it cost."""
    try:
        _through_outages(worker, partial(worker.batched, _store, answer, atomic=True))
    except psycopg.Error as error:
        if not is_transient(error):
            worker.database.run(lambda connection: calls.add(connection, [answer.paid]))
        raise


def _through_outages(worker: Worker, write: Callable[[], None]) -> None:
    """Waits out an outage of Postgres for as long as the worker runs."""
    while True:
        try:
            return write()
        except psycopg.Error as error:
            if not is_transient(error) or worker.stopping.is_set():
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
