"""Checking a service's credentials and readiness, without asking a model."""

from dataclasses import dataclass

from oko.fields import Record
from oko.model.failures import ModelFailure
from oko.model.transport import Transport

CHECK_SECONDS = 20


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
    model_refusal: str | None = None
    """Why the service's own list rules the model out."""
    model_ends_on: str | None = None
    """The day on which the service means to shut the model down."""


def check_bearer(transport: Transport, credentials: dict[str, str]) -> GatewayReport:
    """Lists the service's models, to see whether it accepts the bearer."""
    _, failure = fetch(transport, "/v1/models", "data")
    return GatewayReport(transport.origin, credentials, failure is None, gateway_failure=failure)


def fetch(transport: Transport, path: str, key: str) -> tuple[Record, GatewayFailure | None]:
    """Gets a JSON object. Anything but HTTP 200 with this key also gives a failure."""
    try:
        response = transport.get(path)
    except ModelFailure as failure:
        return {}, GatewayFailure(f"GET {path}", True, None, str(failure))
    # In the text, since a very long list is cut and no longer parses.
    if response.status == 200 and f'"{key}"' in response.text:
        return response.fields, None
    return response.fields, GatewayFailure(f"GET {path}", True, response.status, response.excerpt)
