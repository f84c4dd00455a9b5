"""Asks one question about one subject, and stores the paid-for answer as it ends the job."""

from dataclasses import replace

from oko.model.failures import ModelFailure
from oko.model.services import Service
from oko.one_offs import ONE_OFF
from oko.questions.question import Judgment
from oko_actors.failures import fail
from oko_actors.judge.contexts import LOADERS
from oko_actors.judge.limited import LimitedClient
from oko_actors.judge.permission import JobPermission
from oko_actors.limiter import Caller
from oko_actors.routes import judge_route
from oko_actors.workplace import GiveBack, Workplace
from oko_store import calls, defects, jobs, judgments, passes, planning, subjects
from oko_store.database import Connection
from oko_store.jobs import Job
from oko_store.judgments import NewJudgment
from oko_store.subjects import Subject


def judge(place: Workplace, job: Job) -> None:
    service = place.service
    if service is None or judge_route(service.route) != job.route:
        raise GiveBack
    question, database = place.questions[job.kind], place.database

    def load(connection: Connection) -> tuple[Subject, object] | None:
        subject = subjects.find(connection, job.kind, job.subject)
        if subject is None or subject.job_input != job.input:
            jobs.end(connection, job)
            return None
        return subject, LOADERS[job.kind](connection, job.subject)

    loaded = database.run(load, atomic=False)
    if loaded is None:
        return
    subject, context = loaded
    caller = Caller(job.route, (not job.urgent, job.id, job.lease), service.most_calls)
    client = LimitedClient(
        place.limiter, caller, place.client_for(service), JobPermission(place, job)
    )

    def keep_calls(connection: Connection, judgment_id: int | None = None) -> None:
        calls.add(connection, job, judgment_id, client.calls, question.instructions)

    with client:
        try:
            new = _as_stored(question.ask(context, client, service), question.version, service)
        except GiveBack:
            database.run(keep_calls)
            raise
        except ModelFailure as failure:
            database.run(keep_calls)
            fail(place, job, failure)
            return
    database.run(lambda connection: keep_calls(connection, _store(connection, job, subject, new)))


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


def _store(connection: Connection, job: Job, subject: Subject, new: NewJudgment) -> int | None:
    jobs.end(connection, job, {"label": new.label})
    judgment_id = judgments.add(connection, subject, new)
    if judgment_id and job.kind in (*subjects.SETTLED_QUESTIONS, ONE_OFF):
        if job.kind == ONE_OFF or (
            new.label == "aligned" and not defects.of_subject(connection, subject.id)
        ):  # no register changes
            subjects.mark_settled(connection, replace(subject, judgment_id=judgment_id))
        else:
            planning.follow_with_settlement(connection, job)
    passes.note_success(connection, job.id)
    return judgment_id
