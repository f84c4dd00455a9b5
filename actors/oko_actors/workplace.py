"""What the actors of one worker process share."""

import threading
from collections.abc import Callable
from typing import Any

from oko.model.declaration import chosen_service
from oko.model.exchange import ModelClient
from oko.model.services import Service
from oko.questions.catalogue import load_questions
from oko.questions.question import Question
from oko.refusals import Refusal
from oko_actors.backend import Backend
from oko_actors.batching import Batched, ItemT, ResultT
from oko_actors.limiter import Limiter
from oko_store.database import Connection
from oko_store.fleet.jobs import Job

_LINGER_SECONDS_A_JOB, _MOST_LINGER_SECONDS = 0.0004, 0.08


class GiveBack(Exception):
    """This worker will not do the job after all. Nothing was spent, and nothing has failed."""


class Workplace:
    def __init__(
        self, backend: Backend, worker_id: str, client_for: Callable[[Service], ModelClient]
    ) -> None:
        self.backend, self.id, self.client_for = backend, worker_id, client_for
        self.settings, self.database = backend.settings, backend.database
        self.limiter = Limiter(backend, worker_id)
        self.held: set[Job] = set()
        self.stopping = threading.Event()
        self.service: Service | None = None
        self.questions: dict[str, Question[Any, Any]] = {}
        self._batches: dict[object, Batched[Any, Any]] = {}
        self._making = threading.Lock()

    def batched(
        self,
        work: Callable[[Connection, list[ItemT]], list[ResultT]],
        item: ItemT,
        *,
        atomic: bool = False,
        patience: float = 1,
    ) -> ResultT:
        """Does the work on the item, together with other threads' items."""
        with self._making:
            if work not in self._batches:
                self._batches[work] = Batched(
                    self.database, work, lambda: patience * self.linger(), atomic=atomic
                )
        result: ResultT = self._batches[work](item)
        return result

    def linger(self) -> float:
        """A busy worker gains by waiting for company, and an idle one only loses."""
        return min(_MOST_LINGER_SECONDS, len(self.held) * _LINGER_SECONDS_A_JOB)

    def follow_declarations(self) -> None:
        """Takes up the model and the definitions as they now stand, or stops judging."""
        try:
            self.questions = load_questions(self.settings.home)
            self.service = chosen_service(self.settings)
        except Refusal:
            self.service = None
            raise
