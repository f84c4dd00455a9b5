"""The one shape of every error: `{"error": {"code", "message"}}`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from oko.documents import as_json
from oko.refusals import NotFound, Refusal, Unavailable
from oko.text import one_line
from oko_api.failures import expected_cause

CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "refused",
    411: "length_required",
    413: "too_large",
    422: "invalid",
    500: "internal",
    503: "unavailable",
}


@dataclass(frozen=True)
class Error:
    code: str
    message: str


@dataclass(frozen=True)
class ErrorDocument:
    error: Error


@dataclass(frozen=True)
class Failure:
    status: int
    message: str

    def as_response(self, headers: Mapping[str, str] | None = None) -> Response:
        error = Error(CODES.get(self.status, "invalid"), self.message)
        return json_response(ErrorDocument(error), self.status, headers)


def json_response(
    result: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Answers with the document that the command's `--json` prints."""
    return Response(as_json(result), status, headers, "application/json")


def failure_of(error: Exception) -> Failure | None:
    """Returns an expected error's status and message, or None for a fault of Oko's own."""
    if isinstance(error, ValidationError | RequestValidationError):
        return Failure(HTTPStatus.UNPROCESSABLE_ENTITY, _invalid(error.errors()))
    if isinstance(error, HTTPException):
        return Failure(error.status_code, error.detail)
    if (cause := expected_cause(error)) is None:
        return None
    if isinstance(error, Unavailable) or not isinstance(error, Refusal):
        return Failure(HTTPStatus.SERVICE_UNAVAILABLE, cause)
    is_absent = isinstance(error, NotFound)
    return Failure(HTTPStatus.NOT_FOUND if is_absent else HTTPStatus.CONFLICT, cause)


def _invalid(problems: Sequence[Any]) -> str:
    """Describes what is wrong with a request. It repeats no value, since one may be a key."""
    said = []
    for problem in problems[:5]:
        place = ".".join(str(part) for part in problem["loc"] if part not in ("body", "query"))
        if isinstance(problem.get("input"), bytes) or problem["type"] == "json_invalid":
            return "the body must be one JSON object, sent as Content-Type: application/json"
        cause = problem["msg"].removeprefix("Value error, ")
        said.append(one_line(f"{place or 'the request'}: {cause}", 300))
    return "; ".join(said)
