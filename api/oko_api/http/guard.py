"""What every request passes first: its Host, its Origin, its token and its size."""

import logging
from http import HTTPStatus
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.middleware.base import RequestResponseEndpoint

from oko_api.http.access import Access, same
from oko_api.http.errors import Failure, failure_of

log = logging.getLogger("oko.http")

_MOST_BYTES = 1 << 20
_COOKIE_SECONDS = 30 * 86_400
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # With no referrer at all, a browser would send its own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_NO_TOKEN = Failure(
    HTTPStatus.UNAUTHORIZED,
    "this needs the owner's token: open the link that `oko serve` printed, "
    "or send `Authorization: Bearer TOKEN`",
)


async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    access: Access = request.app.state.access
    try:
        if failure := _foreign(request, access):
            response = _refuse(request, failure)
        elif is_page(request) and request.method == "GET" and "token" in request.query_params:
            response = _sign_in(request, access)
        elif failure := _unauthorized(request, access) or _oversized(request):
            response = _refuse(request, failure)
        else:
            response = await call_next(request)
    except Exception as error:
        if (failure := failure_of(error)) is None:
            log.exception("a request failed")
            failure = Failure(500, "Oko failed; the output of `oko serve` says where")
        response = _refuse(request, failure)
    response.headers.update(_HEADERS)
    return response


def is_page(request: Request) -> bool:
    return not request.scope["path"].startswith(("/api/", "/openapi.json", "/metrics", "/healthz"))


def _foreign(request: Request, access: Access) -> Failure | None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not access.allows_host(host):
        return Failure(HTTPStatus.FORBIDDEN, "that Host is not Oko's; OKO_ALLOWED_HOSTS adds one")
    if origin not in (None, f"http://{host}", f"https://{host}"):
        return Failure(HTTPStatus.FORBIDDEN, "requests from another origin are refused")
    return None


def _sign_in(request: Request, access: Access) -> Response:
    """Trades the link's token for a cookie, and takes it out of the address."""
    if not access.admits(request.query_params["token"]):
        return _refuse(request, _NO_TOKEN)
    query = request.url.remove_query_params("token").query
    address = "/" + quote(request.scope["path"].lstrip("/"), "/:") + (query and f"?{query}")
    response = RedirectResponse(address, HTTPStatus.SEE_OTHER)
    response.set_cookie(access.cookie_name, access.cookie, _COOKIE_SECONDS, httponly=True)
    return response


def _unauthorized(request: Request, access: Access) -> Failure | None:
    path = request.scope["path"]
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    has_bearer = scheme.lower() == "bearer" and same(bearer.strip(), access.token)
    has_cookie = same(request.cookies.get(access.cookie_name, ""), access.cookie)
    is_admitted = path == "/healthz" or has_bearer or (has_cookie and not path.startswith("/api/"))
    return None if is_admitted else _NO_TOKEN


def _oversized(request: Request) -> Failure | None:
    if "transfer-encoding" in request.headers:
        return Failure(HTTPStatus.LENGTH_REQUIRED, "send the body with a Content-Length")
    if int(request.headers.get("content-length", 0)) > _MOST_BYTES:
        return Failure(413, "the request is larger than 1 MiB; send less")
    return None


def _refuse(request: Request, failure: Failure) -> Response:
    headers = {"WWW-Authenticate": "Bearer"} if failure is _NO_TOKEN else None
    if is_page(request) and "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(f"Oko: {failure.message}.", failure.status, headers)
    return failure.as_response(headers)
