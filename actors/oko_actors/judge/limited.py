"""A model client that keeps to the fleet's limit and waits out rate limits and brief outages."""

import time
from typing import Protocol, Self

from oko.model.exchange import Call, ModelClient, Reply, Request
from oko.model.failures import ItemFailure, ServiceFailure, Wait
from oko_actors.limiter import Caller, Limiter


class Permission(Protocol):
    """Either check raises to call the question off."""

    def check(self) -> None:
        """Run while waiting for a slot."""

    def reserve(self, tokens: int) -> None:
        """Run last before each call."""

    def settle(self, tokens: int) -> None:
        """What that call cost."""


class LimitedClient:
    """Keeps its last slot until it is closed, so no call starts before a failure is recorded."""

    def __init__(
        self, limiter: Limiter, caller: Caller, client: ModelClient, permission: Permission
    ) -> None:
        self._limiter, self._caller, self._client = limiter, caller, client
        self._permission = permission
        self._answered = False
        self.calls: list[Call] = []
        """Without the ones that were only told to wait."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def ask(self, request: Request) -> Reply:
        limiter, bound, failing_since = self._limiter, self._limiter.wait_seconds, None
        while True:
            self._release()
            limiter.acquire(self._caller, request.tokens, self._permission.check)
            asked_at = time.monotonic()
            try:
                return self._call(request)
            except Wait as wait:
                failing_since = failing_since or asked_at
                if not limiter.back_off(self._caller, wait.seconds):
                    raise ServiceFailure(
                        f"{wait}; it needs a longer wait than OKO_JUDGE_WAIT ({bound} s)"
                    ) from None
                # Other calls get through, or this one takes very long to fail.
                if asked_at - failing_since > bound:
                    raise ItemFailure(str(wait)) from None

    def _call(self, request: Request) -> Reply:
        self._permission.reserve(request.tokens + request.reply_tokens)
        made = self._client.calls
        made.clear()
        try:
            reply = self._client.ask(request)
        except Wait:
            made.clear()
            raise
        finally:
            self.calls += made
            self._permission.settle(sum(sum(call.tokens) for call in made))
        self._answered = True
        return reply

    def _release(self) -> None:
        self._limiter.release(self._caller, answered=self._answered)
        self._answered = False
