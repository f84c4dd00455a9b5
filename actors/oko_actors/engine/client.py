"""A model client that keeps to the fleet's limits, and tells a bad item from a failing service."""

import time
from collections.abc import Callable
from http import HTTPStatus
from itertools import count
from typing import Protocol, Self

from oko.model.exchange import ModelClient, Reply, Request
from oko.model.failures import ItemFailure, ModelFailure, ServiceFailure, Wait
from oko.model.prices import PricedCall
from oko.model.services import Service
from oko_actors.engine.limiter import Caller, Limiter

# An error that could be an outage is the item's own once it has come this often, and has then
# followed this many control calls that the service answered.
_ERRORS_BEFORE_A_CONTROL, _ANSWERED_CONTROLS = 3, 2


class RefusedItem(ModelFailure):
    """The service refuses this item and answers others. It is not asked again in this pass."""


class Permission(Protocol):
    """Decides whether a call may be made. `check` and `reserve` raise to call it off."""

    def check(self) -> None:
        """Runs while waiting for a slot."""

    def reserve(self, request: Request) -> None:
        """Runs last before each call."""

    def settle(self, made: list[PricedCall]) -> None:
        """Runs after it, with whatever is to be paid for."""


class LimitedClient:
    """Asks within the limits, waiting out rate limits and brief outages.

    `control` gives a request that holds nothing of the item's. If the service answers that, the
    fault is the item's. The client keeps its last slot until it is closed.
    """

    def __init__(
        self,
        limiter: Limiter,
        caller: Caller,
        service: Service,
        client: ModelClient,
        permission: Permission,
        control: Callable[[], Request | None] = lambda: None,
    ) -> None:
        self._limiter, self._caller, self._client = limiter, caller, client
        self._service, self._permission, self._control = service, permission, control
        self._answered, self._asked_at = False, 0.0
        self._status: int | None = None
        self.calls: list[PricedCall] = []
        """Without the ones that were only told to wait."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def ask(self, request: Request) -> Reply:
        try:
            return self._ask_until_answered(request)
        except ServiceFailure as failure:
            # No connection, or a refused key, has nothing to do with what was sent.
            is_certain = failure.is_certain or self._status in (None, HTTPStatus.UNAUTHORIZED)
            if is_certain or not self._answers_control():
                raise
            raise RefusedItem(str(failure)) from None

    def _ask_until_answered(self, request: Request) -> Reply:
        bound, failing_since, controls = self._limiter.wait_seconds, None, 0
        for errors in count(1):
            try:
                return self._call(request)
            except Wait as wait:
                asked_at, failing_since = self._asked_at, failing_since or self._asked_at
                is_rate_limit = wait.seconds or self._status == HTTPStatus.TOO_MANY_REQUESTS
                if errors >= _ERRORS_BEFORE_A_CONTROL and not is_rate_limit:
                    if controls == _ANSWERED_CONTROLS:
                        raise RefusedItem(str(wait)) from None
                    if controls := controls + 1 if self._answers_control() else 0:
                        continue
                if not self._limiter.back_off(self._caller, wait.seconds, str(wait)):
                    raise ServiceFailure(
                        f"{wait}; it needs a longer wait than OKO_JUDGE_WAIT ({bound} s)"
                    ) from None
                # Other calls get through, or this one takes very long to fail.
                if asked_at - failing_since > bound:
                    raise ItemFailure(str(wait)) from None
        raise AssertionError

    def _answers_control(self) -> bool:
        try:
            return (request := self._control()) is not None and bool(self._call(request))
        except ModelFailure:
            return False

    def _call(self, request: Request) -> Reply:
        self._release()
        self._limiter.acquire(self._caller, request.tokens, self._permission.check)
        self._permission.reserve(request)
        made, self._asked_at, is_free = self._client.calls, time.monotonic(), False
        made.clear()
        author = None
        try:
            reply = self._client.ask(request)
            author = reply.model
        except Wait:
            is_free = True
            raise
        finally:
            self._status = made[-1].status if made else None
            paid = (
                []
                if is_free
                else [PricedCall.of(call, request, self._service, author) for call in made]
            )
            self.calls += paid
            self._permission.settle(paid)
        self._answered = True
        return reply

    def _release(self) -> None:
        self._limiter.release(self._caller, answered=self._answered)
        self._answered = False
