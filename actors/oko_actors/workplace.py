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
from oko_actors.limiter import Limiter
from oko_store.jobs import Job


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

    def follow_declarations(self) -> None:
        """Takes up the model and the definitions as they now stand, or stops judging."""
        try:
            self.questions = load_questions(self.settings.home)
            self.service = chosen_service(self.settings)
        except Refusal:
            self.service = None
            raise
