"""What a pass would cost, from the prompts that it would send."""

from dataclasses import dataclass, replace
from typing import Any

from oko.model.declaration import chosen_service
from oko.model.services import Service
from oko.questions.catalogue import load_questions
from oko.questions.question import Question
from oko.settings import Settings
from oko_actors.judge.contexts import LOADERS
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.indexing import IntakeReport, intake_report
from oko_api.operations.passing import Order, carried_out
from oko_api.operations.waiting import OnProgress
from oko_store import planning
from oko_store.calls import Usage
from oko_store.database import Connection
from oko_store.planning import INTAKE

_SAMPLE = 500


@dataclass(frozen=True)
class Estimate:
    """If every first answer is usable."""

    service: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    questions: dict[str, Usage]
    intake: IntakeReport | None
    refusal: str | None


def estimate(settings: Settings, order: Order, on_progress: OnProgress | None) -> Estimate:
    """Indexes, if the pass would, and asks no model."""
    service, questions = chosen_service(settings), load_questions(settings.home)
    intake = refusal = None
    if INTAKE in order.stages:
        with carried_out(settings, replace(order, stages=[INTAKE]), on_progress) as ended:
            work, run = ended.work, ended.backend.database.run
            intake = run(lambda c: intake_report(c, settings, ended.intake, work.id))
            refusal = work.refusal
    with registers(settings) as connection:
        request = order.as_request(scope_of(connection, order.filters), service)
        costs = {}
        for name in order.questions:
            subjects = planning.would_ask(connection, request, name, questions[name].version)
            costs[name] = _cost(connection, questions[name], subjects, service)
    return Estimate(
        service=request.service,
        calls=sum(cost.calls for cost in costs.values()),
        input_tokens=sum(cost.input_tokens for cost in costs.values()),
        output_tokens=sum(cost.output_tokens for cost in costs.values()),
        questions=costs,
        intake=intake,
        refusal=refusal,
    )


def _cost(
    connection: Connection,
    question: Question[Any, Any],
    subjects: list[str],
    service: Service | None,
) -> Usage:
    """Past a few hundred subjects, from an even sample of them."""
    sample = subjects[:: len(subjects) // _SAMPLE + 1]
    contexts = (LOADERS[question.name](connection, subject) for subject in sample)
    tokens = sum(question.first_request(context, service).tokens for context in contexts)
    calls = len(subjects)
    return Usage(calls, tokens * calls // max(len(sample), 1), question.reply_tokens * calls)
