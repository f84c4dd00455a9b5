"""A route is a queue narrowed to the workers that can take its jobs."""

import hashlib

from oko_store.jobs import SETTLEMENT_ROUTE
from oko_store.passes import Pass
from oko_store.planning import INTAKE, SETTLEMENT


def intake_route(host: str) -> str:
    """Only the host that has the files can read them."""
    return f"intake.{hashlib.sha256(host.encode()).hexdigest()[:12]}"


def judge_route(model_route: str) -> str:
    """Only a worker with the pass's model may be given its text."""
    return f"judge.{model_route}"


def route_of(work: Pass, stage: str) -> str | None:
    """None for a question when no model was chosen."""
    if stage == INTAKE:
        return intake_route(work.host)
    if stage == SETTLEMENT:
        return SETTLEMENT_ROUTE
    return judge_route(work.model_route) if work.model_route else None


def queue_of(route: str) -> str:
    return route.partition(".")[0]
