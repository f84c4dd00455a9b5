"""Model access. Opening it calls no model, and reaches no service."""

from datetime import UTC, datetime

from fastapi import Response

from oko_api.http.errors import Failure
from oko_api.operations.fleet.status import judge_status
from oko_api.operations.judging.model_service import show_service
from oko_api.web.visit import Visit


def model(visit: Visit) -> Response:
    """After a failure, the choice that was last read stands, and is marked as not fresh."""
    read = visit.outcome_of("tasks.judge_provider")
    if not isinstance(read, Failure):
        read = visit.read(show_service, visit.settings)
        if not isinstance(read, Failure):
            visit.memory.last_choice = read, datetime.now(UTC)
    return visit.page(
        "model",
        last=visit.memory.last_choice,
        failure=read if isinstance(read, Failure) else None,
        judge=visit.read(judge_status, visit.settings),
        gateway=visit.outcome_of("gateway.check"),
    )
