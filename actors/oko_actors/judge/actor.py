"""Asks one question about one subject, and stores the paid-for answer as it ends the job."""

from dataclasses import dataclass, replace

from oko.model.failures import ModelFailure
from oko.model.services import Service
from oko.one_offs import ONE_OFF
from oko.questions.question import Judgment
from oko_actors.failures import fail
from oko_actors.judge.contexts import load_contexts
from oko_actors.judge.limited import LimitedClient
from oko_actors.judge.permission import JobPermission
from oko_actors.limiter import Caller
from oko_actors.routes import judge_route
from oko_actors.workplace import GiveBack, Workplace
from oko_store.database import Connection
from oko_store.defects import defects
from oko_store.fleet import jobs, passes, planning
from oko_store.fleet.jobs import Job
from oko_store.judging import calls, judgments, subjects
from oko_store.judging.calls import Paid
from oko_store.judging.judgments import NewJudgment
from oko_store.judging.subjects import Subject


@dataclass(frozen=True)
class _Answer:
    job: Job
    subject: Subject
    new: NewJudgment
    paid: Paid


def judge(place: Workplace, job: Job) -> None:
    service = place.service
    if service is None or judge_route(service.route) != job.route:
        raise GiveBack
    question, database = place.questions[job.kind], place.database
    loaded = place.batched(_load, job, patience=0.1)
    if loaded is None:
        database.run(lambda connection: jobs.end(connection, job))
        return
    subject, context = loaded
    caller = Caller(job.route, (not job.urgent, job.id, job.lease), service.most_calls, job.urgent)
    client = LimitedClient(
        place.limiter, caller, place.client_for(service), JobPermission(place, job)
    )
    paid = Paid(job.id, subject.id, client.calls, question.instructions)
    with client:
        try:
            new = _as_stored(question.ask(context, client, service), question.version, service)
        except GiveBack:
            if paid.calls:
                database.run(lambda connection: calls.add(connection, [paid]))
            raise
        except ModelFailure as failure:
            database.run(lambda connection: calls.add(connection, [paid]))
            fail(place, job, failure)
            return
    place.batched(_store, _Answer(job, subject, new, paid), atomic=True)


def _load(connection: Connection, held: list[Job]) -> list[tuple[Subject, object] | None]:
    """None for a job whose subject has changed, or has been judged, since it was planned."""
    found = subjects.find_many(connection, [job.subject for job in held])
    current = {
        job: subject
        for job in held
        if (subject := found.get((job.kind, job.subject))) and subject.job_input == job.input
    }
    loaded = load_contexts(connection, [(job.kind, job.subject) for job in current])
    contexts = dict(zip(current, loaded, strict=True))
    return [(current[job], contexts[job]) if job in current else None for job in held]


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


def _store(connection: Connection, answers: list[_Answer]) -> list[None]:
    """An answer whose lease was lost is dropped."""
    held = jobs.end_answered(connection, {answer.job: answer.new.label for answer in answers})
    kept = [answer for answer in answers if answer.job in held]
    settled = [_changes_no_register(connection, answer) for answer in kept]
    judged = [(a.subject, replace(a.new, is_settled=s)) for a, s in zip(kept, settled, strict=True)]
    ids = judgments.add_many(connection, judged)
    calls.add(connection, [replace(a.paid, judgment_id=i) for a, i in zip(kept, ids, strict=True)])
    for answer, is_settled, judgment_id in zip(kept, settled, ids, strict=True):
        if judgment_id and answer.job.kind in subjects.SETTLED_QUESTIONS and not is_settled:
            planning.follow_with_settlement(connection, answer.job)
    passes.note_success(connection, [job.id for job in held])
    return [None] * len(answers)


def _changes_no_register(connection: Connection, answer: _Answer) -> bool:
    subject = answer.subject
    if answer.new.label == "aligned":
        return subject.settled_id is None or not defects.of_subject(connection, subject.id)
    return answer.job.kind == ONE_OFF
