"""`POST /api/<operation>`, `/healthz` and `/metrics`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response, Security
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import TypeAdapter, ValidationError

from oko.documents import json_model
from oko_api.http.errors import CODES, ErrorDocument, json_response
from oko_api.operations.fleet.metrics import metrics_text
from oko_api.operations.registry import Operation, all_operations, schema_title

# Only for the document: the guard has checked the token before any route is reached.
_BEARER = [Security(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Health:
    status: str


def api_routes() -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {
        status: {"model": json_model(ErrorDocument, "ErrorResponse"), "description": code}
        for status, code in CODES.items()
    }
    router = APIRouter(responses=errors)
    router.add_api_route("/healthz", health, response_model=json_model(Health, "HealthResponse"))
    router.add_api_route(
        "/metrics", metrics, response_class=PlainTextResponse, dependencies=_BEARER
    )
    for name, each in all_operations().items():
        router.add_api_route(
            f"/api/{name}",
            _endpoint(each),
            methods=["POST"],
            operation_id=name,
            summary=each.summary,
            tags=[name.partition(".")[0]],
            response_model=json_model(each.response, schema_title(name, "Response")),
            dependencies=_BEARER,
        )
    return router


async def health() -> Response:
    """The server answers. This needs no token, and reads no store."""
    return json_response(Health("ok"))


def metrics(request: Request) -> Response:
    """The fleet's metrics, in Prometheus's text format."""
    return Response(metrics_text(request.app.state.settings), media_type=CONTENT_TYPE_LATEST)


def _endpoint(called: Operation) -> Callable[..., Response]:
    def endpoint(request: Request, given: Any) -> Response:
        return json_response(called.call(request.app.state.settings, given))

    endpoint.__annotations__["given"] = Annotated[called.request, Body()]
    with suppress(ValidationError):  # one whose fields are all optional needs no body
        endpoint.__defaults__ = (TypeAdapter(called.request).validate_python({}),)
    return endpoint
