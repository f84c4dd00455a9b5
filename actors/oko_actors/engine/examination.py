"""Putting labelled cases to the judge, within the fleet's limit. Nothing is stored."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing import TimeoutError as NotYet
from multiprocessing.pool import ThreadPool
from typing import Any

import redis

from oko.evaluation.cases import Case
from oko.evaluation.scores import Outcome
from oko.model.exchange import Request
from oko.model.failures import ItemFailure, ServiceFailure
from oko.model.prices import PricedCall
from oko.model.services import Service
from oko.questions.question import Question
from oko_actors.engine.backend import Backend
from oko_actors.engine.client import LimitedClient
from oko_actors.engine.limiter import Caller, Limiter, free_slots
from oko_actors.engine.stage import judge_route

_RENEWAL_SECONDS = 3


class Examination:
    """Asks the cases. It is also the `Permission` of its calls: a failing service ends them."""

    def __init__(
        self, backend: Backend, service: Service, questions: dict[str, Question[Any, Any]]
    ) -> None:
        self._backend, self._service, self._questions = backend, service, questions
        self._id = f"eval-{uuid.uuid4().hex}"
        self._limiter = Limiter(backend, self._id)
        self._counting = threading.Lock()
        self.refusal: str | None = None
        self.calls: dict[str, list[PricedCall]] = {}

    def outcomes(self, cases: list[Case]) -> Iterator[Outcome]:
        """Yields each case's outcome in order, less those that a failing service left unasked."""
        # Unlike an executor's threads, these do not hold up an interrupted command.
        with ThreadPool(
            self._service.most_calls or self._backend.settings.limits.concurrency
        ) as pool:
            try:
                answers = pool.imap(self._ask, enumerate(cases))
                while True:
                    with suppress(NotYet):
                        if outcome := answers.next(_RENEWAL_SECONDS):
                            yield outcome
                    with suppress(redis.RedisError):
                        self._limiter.renew()
            except StopIteration:
                return
            finally:
                with suppress(redis.RedisError):
                    free_slots(self._backend, [self._id])

    def check(self) -> None:
        if self.refusal:
            raise ServiceFailure(self.refusal)

    def reserve(self, request: Request) -> None:
        self.check()

    def settle(self, made: list[PricedCall]) -> None:
        """An examination has no budget."""

    def _ask(self, numbered: tuple[int, Case]) -> Outcome | None:
        (number, case), service = numbered, self._service
        question = self._questions[case.question]
        caller = Caller(judge_route(service.route), (number,), service.most_calls)
        with LimitedClient(
            self._limiter, caller, service, service.client(self._backend.settings), self
        ) as client:
            try:
                self.check()
                judgment = question.ask(case.context, client, service)
            except ServiceFailure as failure:
                self.refusal = self.refusal or str(failure)
                return None
            except ItemFailure as failure:
                return Outcome(case, frozenset(), str(failure))
            finally:
                with self._counting:
                    self.calls.setdefault(case.question, []).extend(client.calls)
        return Outcome(case, case.scored(question.findings(judgment.label, judgment.details)))
