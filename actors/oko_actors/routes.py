"""A route is a queue narrowed to the workers that can take its jobs."""

import hashlib

from oko_store.fleet.jobs import LINKAGE_ROUTE, SETTLEMENT_ROUTE
from oko_store.fleet.planning import (
    DERIVE,
    DISPATCH,
    INTAKE,
    PRESENCE,
    PRUNE,
    RECONCILE,
    SETTLEMENT,
    SIGNALS,
    SURVEY,
)

_ROUTES = dict.fromkeys((SURVEY, DERIVE, RECONCILE), LINKAGE_ROUTE) | dict.fromkeys(
    (SETTLEMENT, SIGNALS, DISPATCH, PRUNE), SETTLEMENT_ROUTE
)


def intake_route(host: str) -> str:
    """Only the host that has the files and the processes can read them."""
    return f"intake.{hashlib.sha256(host.encode()).hexdigest()[:12]}"


def judge_route(model_route: str) -> str:
    """Only a worker with the pass's model may be given its text."""
    return f"judge.{model_route}"


def route_of(stage: str, host: str, model_route: str | None) -> str | None:
    """None for a question when no model was chosen."""
    if stage in (INTAKE, PRESENCE):
        return intake_route(host)
    return _ROUTES.get(stage) or (judge_route(model_route) if model_route else None)


def queue_of(route: str) -> str:
    return route.partition(".")[0]
