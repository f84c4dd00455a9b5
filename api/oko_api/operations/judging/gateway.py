"""Reaching the model service directly: checking it, probing it, and sending it a prompt."""

from dataclasses import dataclass
from datetime import UTC, datetime

import psycopg

from oko.masking import mask
from oko.model.brama import brama_at
from oko.model.declaration import required_service
from oko.model.exchange import Request
from oko.model.failures import ModelFailure
from oko.model.gateway import GatewayFailure, GatewayReport
from oko.model.health import JudgeHealth, health_path, write_health_copy
from oko.model.services import Service
from oko.refusals import Refusal
from oko.settings import Settings
from oko.text import one_line
from oko_api.operations.connection import registers
from oko_api.operations.declaration import Local, Name, Words, operation
from oko_store.judging import health


@dataclass(frozen=True)
class Completion:
    text: str
    model: str
    origin: str
    input_tokens: int | None
    output_tokens: int | None


@dataclass(frozen=True)
class Probe(JudgeHealth):
    unrecorded: str | None
    """Which copy of the observation could not be written, and why."""

    @property
    def failure(self) -> str:
        return "; ".join(filter(None, (self.refusal, self.unrecorded)))


@operation("gateway.check")
def check(settings: Settings, router: Local[str | None] = None) -> GatewayReport:
    """Check the service's credentials and readiness. It calls no model."""
    try:
        return _service(settings, router).check(settings)
    except Refusal as refusal:
        failure = GatewayFailure("GET /v1/models", False, None, str(refusal))
        return GatewayReport(None, {}, gateway_failure=failure)


@operation("gateway.send")
def complete(
    settings: Settings,
    prompt: Words,
    system: Words | None = None,
    model: Name | None = None,
    router: Local[str | None] = None,
) -> Completion:
    """Send the chosen service one prompt.

    It makes one call and waits out no rate limit, since hooks call it.
    """
    service = _service(settings, router)
    service = service.with_model(model or service.model)
    client = service.client(settings)
    try:
        reply = client.ask(Request("prompt", mask(system or ""), mask(prompt)))
    except ModelFailure as failure:
        last = client.calls[-1] if client.calls else None
        if last is None or last.status is None or service.billing == "plan":
            raise
        # What follows the answer is Brama's guidance, where there is any.
        answer = one_line(last.answered, 400)
        raise Refusal(
            f"{service.origin} answered no route asked: {service.model}: "
            f"HTTP {last.status}: {answer}{str(failure).partition(answer)[2] if answer else ''}"
        ) from None
    if not reply.text.strip():
        raise Refusal(f"{service.name} returned an empty answer")
    return Completion(**vars(reply), origin=service.origin)


def probe(settings: Settings) -> Probe:
    """Asks the chosen model, and tries to record the outcome both in Postgres and locally."""
    service, refusal = required_service(settings), None
    try:
        service.client(settings).probe()
    except ModelFailure as failure:
        refusal = str(failure)
    observed = JudgeHealth(
        refusal is None, service.name, refusal, "oko tasks judge --probe", datetime.now(UTC)
    )
    outcomes = {
        "the shared observation (oko_judge_health)": _write_shared(settings, observed),
        f"the local copy ({health_path(settings)})": _write_local(settings, observed),
    }
    said = (
        f"{copy} could not be written: {cause}" if cause else f"{copy} was written"
        for copy, cause in sorted(outcomes.items(), key=lambda outcome: not outcome[1])
    )
    return Probe(**vars(observed), unrecorded="; ".join(said) if any(outcomes.values()) else None)


@operation("tasks.judge_probe")
def probe_or_refuse(settings: Settings) -> Probe:
    """Ask the chosen model, and record whether it answered."""
    observed = probe(settings)
    if observed.failure:
        raise Refusal(observed.failure)
    return observed


def _service(settings: Settings, router: str | None) -> Service:
    """Returns the service to ask. A router gets Brama's bearer, never the declared key."""
    return (router is not None and brama_at(settings, router)) or required_service(settings)


def _write_shared(settings: Settings, observed: JudgeHealth) -> str | None:
    try:
        with registers(settings) as connection:
            health.keep(connection, observed)
    except (Refusal, psycopg.Error, OSError) as error:
        return one_line(str(error), 400)
    return None


def _write_local(settings: Settings, observed: JudgeHealth) -> str | None:
    try:
        write_health_copy(settings, observed)
    except OSError as error:
        return error.strerror or str(error)
    return None
