"""What the actors of one worker process share."""

import threading
from collections.abc import Callable
from typing import Any

from oko.model.declaration import chosen_service
from oko.model.services import Service
from oko.questions.question import Question
from oko.refusals import Refusal
from oko_actors.engine.backend import Backend
from oko_actors.engine.batching import Batched, ItemT, ResultT
from oko_actors.engine.limiter import Limiter
from oko_actors.engine.stage import QuestionStage
from oko_store.database import Connection
from oko_store.fleet.jobs import Job

_LINGER_SECONDS_A_JOB, _MOST_LINGER_SECONDS = 0.0004, 0.08


class GiveBack(Exception):
    """This worker will not do the job after all. It is queued again, and has not failed."""


class Worker:
    def __init__(self, backend: Backend, worker_id: str) -> None:
        self.backend, self.id = backend, worker_id
        self.settings, self.database = backend.settings, backend.database
        self.limiter = Limiter(backend, worker_id)
        self.routes: list[str] = []
        """The queues that it takes jobs from."""
        self.held: set[Job] = set()
        self.job_ended, self.stopping = threading.Event(), threading.Event()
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
        """Does the work on the item, in one trip to Postgres with other threads' items."""
        with self._making:
            if work not in self._batches:
                self._batches[work] = Batched(
                    self.database, work, lambda: patience * self.linger(), atomic=atomic
                )
        result: ResultT = self._batches[work](item)
        return result

    def linger(self) -> float:
        """Returns how long to wait for more jobs to end. The more it holds, the sooner some do."""
        return min(_MOST_LINGER_SECONDS, len(self.held) * _LINGER_SECONDS_A_JOB)

    def follow_declarations(self) -> None:
        """Takes up the model and the definitions as they now stand, or stops judging."""
        try:
            self.questions = {
                name: stage.question.load(self.settings.home)
                for name, stage in self.backend.stages.items()
                if isinstance(stage, QuestionStage)
            }
            self.service = chosen_service(self.settings)
        except Refusal:
            self.service = None
            raise
