"""Who may reach the server: the owner's token, and the checks that every request passes first."""

import hmac
import logging
import secrets
from http import HTTPStatus
from urllib.parse import quote, urlsplit

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from filelock import FileLock
from starlette.middleware.base import RequestResponseEndpoint

from oko.files import private_folder, write_private
from oko.model.origins import is_one_word
from oko.refusals import Refusal
from oko.settings import Settings
from oko_api.http.errors import Failure, failure_of

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_ADDRESS = ("0.0.0.0", "::")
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


class Access:
    def __init__(self, settings: Settings, host: str) -> None:
        self.token = _token(settings)
        # Browsers send a cookie to every port of a host, so it must not be the API's bearer.
        self.cookie, self.form_key = self._derived("cookie"), self._derived("forms")
        self.cookie_name = f"oko-{self._derived('name')[:8]}"
        named = settings.environment.get("OKO_ALLOWED_HOSTS", "").replace(",", " ").split()
        self._hosts = {*_LOOPBACK, host.lower(), *filter(None, map(_host_name, named))}
        self._hosts -= {*EVERY_ADDRESS}
        self._one_time: set[str] = set()

    def allows_host(self, header: str) -> bool:
        """Checks a Host header. Any port will do, since a tunnel or a container can change it."""
        return _host_name(header) in self._hosts

    def one_time_token(self) -> str:
        """Makes a token for a browser's command line, which other users can read."""
        self._one_time.add(token := secrets.token_urlsafe(32))
        return token

    def admits(self, given: str) -> bool:
        if given in self._one_time:
            self._one_time.remove(given)
            return True
        return same(given, self.token)

    def _derived(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), "sha256").hexdigest()


def same(given: str, secret: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, secret)


def _host_name(authority: str) -> str | None:
    try:
        return None if "@" in authority else urlsplit(f"//{authority}").hostname
    except ValueError:
        return None


def _token(settings: Settings) -> str:
    source, token = "OKO_API_TOKEN", settings.environment.get("OKO_API_TOKEN", "").strip()
    if not token:
        path = private_folder(settings.home) / "api-token"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_private(path, secrets.token_urlsafe(32) + "\n")
        if path.stat().st_mode & 0o077:
            raise Refusal(f"other users can read {path}; remove it, and Oko makes a new token")
        source, token = str(path), path.read_text("utf-8-sig", "replace").strip()
    if not is_one_word(token):
        raise Refusal(f"{source} must hold one word of printable ASCII; mend or remove it")
    return token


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
