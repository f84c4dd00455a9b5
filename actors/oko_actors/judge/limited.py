"""A model client that keeps to the fleet's limit and waits out rate limits and brief outages."""

import time
from typing import Self

from oko.model.exchange import ModelClient, Reply, Request
from oko.model.failures import ItemFailure, ServiceFailure, Wait
from oko_actors.workplace import GiveBack, Workplace
from oko_store import jobs
from oko_store.jobs import Job


class LimitedClient:
    """Keeps its last slot until it is closed, so no call starts before a failure is recorded."""

    def __init__(self, place: Workplace, job: Job, client: ModelClient) -> None:
        self._place, self._job, self._client = place, job, client
        self._answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def ask(self, request: Request) -> Reply:
        limiter, bound = self._place.limiter, self._place.settings.limits.wait_seconds
        failing_since = None
        while True:
            self._release()
            limiter.acquire(self._job, request.tokens, self._check)
            self._check()
            asked_at = time.monotonic()
            try:
                reply = self._client.ask(request)
            except Wait as wait:
                failing_since = failing_since or asked_at
                if not limiter.back_off(self._job, wait.seconds):
                    raise ServiceFailure(
                        f"{wait}; it needs a longer wait than OKO_JUDGE_WAIT ({bound} s)"
                    ) from None
                # Other calls get through, or this one takes very long to fail.
                if asked_at - failing_since > bound:
                    raise ItemFailure(str(wait)) from None
            else:
                self._answered = True
                return reply

    def _check(self) -> None:
        place = self._place
        if place.stopping.is_set() or not place.database.run(
            lambda connection: jobs.is_still_wanted(connection, self._job), atomic=False
        ):
            raise GiveBack

    def _release(self) -> None:
        self._place.limiter.release(self._job, answered=self._answered)
        self._answered = False
