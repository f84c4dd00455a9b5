"""What a pass would cost, from the prompts that it would send."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from oko.model.declaration import chosen_service
from oko.model.exchange import estimate_tokens
from oko.model.prices import price
from oko.model.services import Service
from oko.questions.question import Question
from oko.questions.reading import Reading
from oko.questions.reflection import Reflection
from oko.questions.review import Review
from oko.questions.shape import Shape
from oko.settings import Settings
from oko_actors.stages import QUESTIONS, load_questions, packaged_cases
from oko_actors.stages.derive import Derive
from oko_actors.stages.survey import Survey
from oko_api.operations.connection import registers, scope_of
from oko_api.operations.fleet.starting import PassRequest, run_pass
from oko_api.operations.fleet.waiting import OnProgress
from oko_api.operations.sessions.indexing import IntakeReport
from oko_store.database import Connection
from oko_store.fleet import planning
from oko_store.fleet.jobs import INTAKE
from oko_store.fleet.passes import NewPass
from oko_store.judging import windows
from oko_store.judging.calls import Usage, output_ratio

_SAMPLE = 500
# As on real sessions with a strong judge.
_MESSAGES_A_COMPLAINT, _MESSAGES_A_DEFECT = 5, 3


@dataclass(frozen=True, kw_only=True)
class Estimate(Usage):
    """If every first answer is usable, and complaints and defects are as common as usual."""

    service: str | None
    questions: dict[str, Usage]
    intake: IntakeReport | None
    refusal: str | None


def estimate(settings: Settings, request: PassRequest, on_progress: OnProgress | None) -> Estimate:
    """Counts the pass's calls and tokens, and prices them. It indexes, and asks no model."""
    service, questions = chosen_service(settings), load_questions(settings.home)
    request.check_limits(service)
    intake = refusal = None
    if INTAKE in request.stages:
        indexing = [
            stage for stage in request.stages if stage in (INTAKE, Survey.name, Derive.name)
        ]
        with run_pass(settings, replace(request, stages=indexing), on_progress) as ended:
            intake, refusal = ended.backend.database.run(ended.report_intake), ended.work.refusal
    with registers(settings) as connection:
        new_pass = request.as_new_pass(scope_of(connection, request.filters), service)
        asked: dict[str, list[Callable[[], object]]] = {
            name: [
                partial(QUESTIONS[name].load, connection, subject)
                for subject in _would_ask(connection, new_pass, name)
            ]
            for name in request.questions
        }
        _add_expected(connection, new_pass, asked)
        plain = {name: _cost(questions[name], loaders, service) for name, loaders in asked.items()}
        if new_pass.batches and asked:
            wanted = (QUESTIONS[name].to_ask(new_pass, with_failed=True) for name in asked)
            sessions = max(planning.count_sessions(connection, each) for each in wanted)
            plain = {name: _batched(questions[name], own, sessions) for name, own in plain.items()}
        costs = {name: _priced(connection, name, own, service) for name, own in plain.items()}
    return Estimate(
        service=new_pass.service,
        **vars(Usage.total(costs.values())),
        questions=costs,
        intake=intake,
        refusal=refusal,
    )


def _batched(question: Question[Any, Any], alone: Usage, sessions: int) -> Usage:
    """Takes off what batches save, if each of the sessions ends in one that is not full."""
    calls = min(alone.calls, sessions + alone.calls // question.most_in_batch)
    shared = estimate_tokens(question.instructions + json.dumps(question.schema))
    return Usage(calls, alone.input_tokens - shared * (alone.calls - calls), alone.output_tokens)


def _priced(connection: Connection, question: str, plain: Usage, service: Service | None) -> Usage:
    """Makes the answers as long as this model's have been, and prices them with no cache."""
    ratio = output_ratio(connection, service.asked, question) if service else None
    tokens = plain.input_tokens, round(plain.output_tokens * (ratio or 1))
    return Usage.of(
        plain.calls,
        price(service, *tokens, calls=plain.calls) if service else None,
        on_plan=service is not None and service.billing == "plan",
        input_tokens=tokens[0],
        output_tokens=tokens[1],
    )


def _add_expected(
    connection: Connection, new_pass: NewPass, asked: dict[str, list[Callable[[], object]]]
) -> None:
    """Adds the calls that only earlier answers will give rise to."""
    if Reflection.name in asked and Reading.name in asked:
        unread = _would_ask(connection, replace(new_pass, rejudge=False), Reading.name)
        load = QUESTIONS[Reflection.name].load
        complaints = unread[_MESSAGES_A_COMPLAINT // 2 :: _MESSAGES_A_COMPLAINT]
        asked[Reflection.name] += [partial(load, connection, each) for each in complaints]
    if Shape.name in asked and Review.name in asked:
        unreviewed = windows.count_messages(
            connection, _would_ask(connection, new_pass, Review.name)
        )
        if expected := unreviewed // _MESSAGES_A_DEFECT:
            example = packaged_cases([Shape.name])[0].context
            asked[Shape.name] += [lambda: example] * expected


def _would_ask(connection: Connection, new_pass: NewPass, question: str) -> list[str]:
    return planning.subjects_of(connection, QUESTIONS[question].to_ask(new_pass, with_failed=True))


def _cost(
    question: Question[Any, Any], loaders: Sequence[Callable[[], object]], service: Service | None
) -> Usage:
    """Adds up the prompts of the subjects, or of an even sample past a few hundred."""
    sample, calls = loaders[:: len(loaders) // _SAMPLE + 1], len(loaders)
    tokens = sum(question.first_request(load(), service).tokens for load in sample)
    return Usage(calls, tokens * calls // max(len(sample), 1), question.reply_tokens * calls)
