"""Checking a service's credentials and readiness, without asking a model."""

from dataclasses import dataclass

from oko.fields import Record
from oko.model.brama import brama_transport
from oko.model.failures import ModelFailure
from oko.model.services import Brama, Compatible
from oko.model.transport import Transport

_SECONDS = 20
_READINESS = ("ready", "reason", "degraded", "operator_action_required", "model")


@dataclass(frozen=True)
class GatewayFailure:
    operation: str
    attempted: bool
    status: int | None
    """None if no response came."""
    response: str


@dataclass
class GatewayReport:
    origin: str | None
    credentials: dict[str, str]
    bearer_accepted: bool = False
    readiness: Record | None = None
    """Brama's own observation."""
    gateway_failure: GatewayFailure | None = None


def check_gateway(service: Brama | Compatible) -> GatewayReport:
    if isinstance(service, Compatible):
        report = GatewayReport(service.origin, {"bearer": "read from the declaration"})
        transport = Transport(service.origin, service.key, _SECONDS)
    else:
        signs = f"as {service.agent_id}" if service.agent_secret else "none"
        report = GatewayReport(
            service.origin, {"bearer": "read from BRAMA_TOKEN", "signature": signs}
        )
        transport = brama_transport(service, _SECONDS)
    _, report.gateway_failure = _get(transport, "/v1/models", "data")
    report.bearer_accepted = report.gateway_failure is None
    if isinstance(service, Brama):
        observed, failure = _get(transport, "/readyz", "ready")
        report.readiness = {key: observed[key] for key in _READINESS if key in observed} or None
        report.gateway_failure = report.gateway_failure or failure
    return report


def _get(transport: Transport, path: str, key: str) -> tuple[Record, GatewayFailure | None]:
    try:
        response = transport.get(path)
    except ModelFailure as failure:
        return {}, GatewayFailure(f"GET {path}", True, None, str(failure))
    # In the text, since a very long list is cut and no longer parses.
    if response.status == 200 and f'"{key}"' in response.text:
        return response.fields, None
    return response.fields, GatewayFailure(f"GET {path}", True, response.status, response.excerpt)
